"""One part of a graph: its nodes, and its arrays as memory maps."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ._places import Place, on_disk

Array = NDArray[Any]


class Part:
    """A set of nodes and their edges. Weights, edge ids and types are `None` if not stored.

    Arrays are read-only memory maps, so opening one reads nothing. One in a bucket is fetched first.
    """

    def __init__(self, folder: Place, entry: dict[str, Any]) -> None:
        self.folder: Place = folder / entry["path"]
        self.ranges = [range(first, end) for first, end in entry["rows"]]
        """The node numbers of its rows, in row order."""
        self.num_nodes = sum(map(len, self.ranges))
        self.num_edges: int = entry["num_edges"]
        self._entry = entry

    def __repr__(self) -> str:
        return f"<Part of {self.num_nodes:,} nodes and {self.num_edges:,} edges>"

    def array(self, name: str) -> Array | None:
        """Any array by its name in the folder, such as `csc_indptr` or `node.age`, if stored."""
        if f"{name}.npy" not in self._entry["files"]:
            return None
        mapped: Array = np.load(self._path(f"{name}.npy"), mmap_mode="r")
        return mapped

    @cached_property
    def indptr(self) -> Array:
        """Where each row's edges start, and where the last end."""
        return self._required("indptr")

    @cached_property
    def indices(self) -> Array:
        """The number of each edge's target."""
        return self._required("indices")

    @cached_property
    def weights(self) -> Array | None:
        """Each edge's weight."""
        return self.array("weights")

    @cached_property
    def edge_ids(self) -> Array | None:
        """Each edge's first input row."""
        return self.array("edge_ids")

    @cached_property
    def edge_types(self) -> Array | None:
        """Each edge's place in `Graph.edge_types`, if there are several."""
        return self.array("edge_types")

    @property
    def numbers(self) -> NDArray[np.int64]:
        """The number of each row's node."""
        rows = [np.arange(numbers.start, numbers.stop) for numbers in self.ranges]
        return np.concatenate([np.empty(0, np.int64), *rows])

    @property
    def node_types(self) -> NDArray[np.uint8]:
        """Each row's place in `Graph.node_types`, or 0 in an untyped graph."""
        whole = self._entry.get("nodes_by_type", [self.num_nodes])
        sizes = np.array(self._entry.get("nodes_by_range", [whole]))
        return np.repeat(np.indices(sizes.shape, np.uint8)[1].ravel(), sizes.ravel())

    @cached_property
    def ids(self) -> Array:
        """The original id of each row's node."""
        ids: Array = self._read_ids().to_numpy()
        return ids

    def edges(self) -> tuple[Array, Array]:
        """The numbers of its edges' sources and targets, in stored order, from any layout."""
        if (targets := self.array("indices")) is None:
            return self._required("csc_indices"), self._rows("csc_indptr")
        sources = self.array("rows")
        return self._rows("indptr") if sources is None else sources, targets

    def _read_ids(self) -> pa.ChunkedArray:
        return pq.read_table(self._path("nodes.parquet"), memory_map=True)["id"]

    def _path(self, name: str) -> Path:
        path = on_disk(self.folder / name)
        if not path.exists() or path.stat().st_size != self._entry["files"][name]["bytes"]:
            raise ValueError(f"{path} has changed since the graph was loaded, or is damaged")
        return path

    def _rows(self, offsets: str) -> Array:
        return np.repeat(self.numbers, np.diff(self._required(offsets)))

    def _required(self, name: str) -> Array:
        if (array := self.array(name)) is None:
            raise ValueError(
                f"{self.folder} has no {name}.npy, only {sorted(self._entry['files'])}"
            )
        return array
