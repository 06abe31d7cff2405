"""A whole graph: its parts, its ids and features, and its form in SciPy and PyTorch."""

import json
from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from .part import Array, Part

if TYPE_CHECKING:
    import scipy.sparse
    import torch

FORMAT_VERSION = 2

EdgeType = tuple[str, str, str]
"""The source's type, the relation and the target's type."""


def load(folder: str | PathLike[str]) -> "Graph":
    """Opens the graph in `folder`. Only its manifest is read; `graphmill verify` checks the rest."""
    path = Path(folder).absolute()
    if not path.exists():
        raise FileNotFoundError(f"{folder} does not exist")
    if not (path / "manifest.json").is_file():
        raise FileNotFoundError(f"{folder} is not a graphmill output: it has no manifest.json")
    try:
        manifest = json.loads((path / "manifest.json").read_bytes())
    except ValueError as error:
        raise ValueError(f"{path / 'manifest.json'} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != "graphmill":
        raise ValueError(f"{folder} is not a graphmill output: its manifest.json is another's")
    if (version := manifest["version"]) > FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version}: upgrade graphmill to read it")
    return Graph(path, manifest)


class Graph:
    """A stored graph. Nodes are numbered from 0, and edges part by part in stored order."""

    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        self.folder = folder
        self.manifest = manifest
        self.num_nodes: int = manifest["num_nodes"]
        self.num_edges: int = manifest["num_edges"]
        self.node_types: list[str] = manifest.get("node_types", [])
        self.edge_types: list[EdgeType] = [
            (of["src"], of["relation"], of["dst"]) for of in manifest.get("edge_types", [])
        ]
        self.parts = [Part(folder, entry) for entry in manifest["parts"]]

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes:,} nodes and {self.num_edges:,} edges"
        return f"<Graph of {sizes} in {len(self.parts)} part(s)>"

    def ids(self, numbers: ArrayLike | None = None) -> Array:
        """The original ids of the nodes with these `numbers`, or of all. Reads all ids once."""
        wanted = np.arange(self.num_nodes) if numbers is None else np.asarray(numbers)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise TypeError(f"expected node numbers, not values of type {wanted.dtype}")
        if (outside := wanted[(wanted < 0) | (wanted >= self.num_nodes)]).size:
            raise IndexError(f"expected node numbers below {self.num_nodes}, not {outside[0]}")
        ids: Array = self._ids.take(wanted.ravel().astype(int)).to_numpy(zero_copy_only=False)
        return ids.reshape(wanted.shape)

    def numbers(self, ids: Iterable[int | str], node_type: str | None = None) -> NDArray[np.int64]:
        """The numbers of the nodes with these `ids`. Raises `KeyError` for one that is no node."""
        if isinstance(ids, str):
            raise TypeError(f"expected a list of ids, such as [{ids!r}]")
        candidates = self._of_type(self._place(node_type))
        known = self._ids.take(candidates)
        wanted = np.asarray(ids).tolist() if hasattr(ids, "__array__") else list(ids)
        integers = [int(id) for id in wanted if isinstance(id, int | np.integer)]
        if pa.types.is_integer(known.type) and len(integers) == len(wanted):
            fits = np.iinfo(self.manifest["id_type"])
            keys = pa.array(
                [id if fits.min <= id <= fits.max else None for id in integers], known.type
            )
        else:  # An id is its text: 7 is "7".
            known, keys = (
                known.cast(pa.large_string()),
                pa.array(map(str, wanted), pa.large_string()),
            )
        places = pc.index_in(keys, known)
        if places.null_count:
            raise KeyError(wanted[pc.index(places.is_null(), True).as_py()])
        numbers: NDArray[np.int64] = candidates[places.to_numpy()]
        return numbers

    def node_feature(self, name: str, node_type: str | None = None) -> Array:
        """A feature in memory, with a row for each node of its type in order of their numbers."""
        place = self._place(node_type)
        rows = self._joined(self._feature(name, "node", place))
        numbers = self._of_type(place)
        return rows if np.all(numbers[1:] > numbers[:-1]) else rows[np.argsort(numbers)]

    def edge_feature(self, name: str, edge_type: EdgeType | None = None) -> Array:
        """A feature in memory, with a row for each edge of its type in order of their numbers."""
        feature = self._feature(name, "edge", self._edge_place(edge_type))
        rows = self._joined(feature)
        if len(self.edge_types) <= 1:
            return rows
        types = self._of_edges("edge_types")
        chosen: Array = rows[types[np.isin(types, feature["types"])] == self._edge_place(edge_type)]
        return chosen

    def edges(self, edge_type: EdgeType | None = None) -> tuple[Array, Array]:
        """The numbers of the sources and of the targets of all edges, or of those of one type."""
        sources, targets = map(np.concatenate, zip(*map(Part.edges, self.parts), strict=True))
        chosen = self._chosen(edge_type)
        return sources[chosen], targets[chosen]

    def weights(self, edge_type: EdgeType | None = None) -> Array | None:
        """The weights of those edges, if the graph has any."""
        if self.manifest["weight_type"] is None:
            return None
        return self._of_edges("weights")[self._chosen(edge_type)]

    def table(self, name: str) -> pa.Table:
        """The table that the step of this `name` wrote."""
        files = sorted((self.folder / "results" / name).glob("*.parquet"))
        if not files:
            names = sorted({file.parent.name for file in self.folder.glob("results/*/*.parquet")})
            raise KeyError(f"no step wrote a table named {name!r}, only {names}")
        return pa.concat_tables(map(pq.read_table, files))

    def to_scipy(self, edge_type: EdgeType | None = None) -> "scipy.sparse.csr_array":
        """The adjacency matrix by node number, with a row for each source.

        An edge without a weight is 1. Parallel edges add up.
        """
        from scipy.sparse import coo_array

        edges, shape = self.edges(edge_type), (self.num_nodes, self.num_nodes)
        return coo_array((self._values(edge_type, len(edges[0])), edges), shape).tocsr()

    def to_torch(self, edge_type: EdgeType | None = None) -> "torch.Tensor":
        """The same as a coalesced sparse COO tensor, whose `indices()` are PyG's `edge_index`."""
        import torch

        edges = torch.from_numpy(np.array(self.edges(edge_type), np.int64))
        values = torch.from_numpy(self._values(edge_type, edges.shape[1]))
        shape = (self.num_nodes, self.num_nodes)
        return torch.sparse_coo_tensor(edges, values, shape, check_invariants=True).coalesce()

    @cached_property
    def _ids(self) -> pa.Array:
        """By number."""
        kind = {"string": pa.large_string()}.get(self.manifest["id_type"], self.manifest["id_type"])
        chunks = [chunk for part in self.parts for chunk in part._read_ids().cast(kind).chunks]
        numbers = np.concatenate([part.numbers for part in self.parts])
        return pa.chunked_array(chunks, kind).combine_chunks().take(np.argsort(numbers))

    def _of_type(self, place: int) -> NDArray[np.int64]:
        return np.concatenate([part.numbers[part.node_types == place] for part in self.parts])

    def _place(self, node_type: str | None) -> int:
        if node_type is None and len(self.node_types) <= 1:
            return 0
        if not self.node_types:
            raise ValueError(f"the graph has no node types, so leave out {node_type!r}")
        if node_type is None or node_type not in self.node_types:
            raise ValueError(f"expected a node type among {self.node_types}, not {node_type!r}")
        return self.node_types.index(node_type)

    def _edge_place(self, edge_type: EdgeType | None) -> int:
        if edge_type is None and len(self.edge_types) <= 1:
            return 0
        if edge_type is None or edge_type not in self.edge_types:
            raise ValueError(f"expected an edge type among {self.edge_types}, not {edge_type!r}")
        return self.edge_types.index(edge_type)

    def _chosen(self, edge_type: EdgeType | None) -> Array | slice:
        if edge_type is None or (self._edge_place(edge_type), len(self.edge_types)) == (0, 1):
            return slice(None)
        chosen: Array = self._of_edges("edge_types") == self._edge_place(edge_type)
        return chosen

    def _values(self, edge_type: EdgeType | None, count: int) -> Array:
        weights = self.weights(edge_type)
        return np.ones(count, np.float32) if weights is None else weights

    def _feature(self, name: str, domain: str, place: int) -> dict[str, Any]:
        features: list[dict[str, Any]] = self.manifest.get("features", [])
        found = {
            it["name"]: it for it in features if it["domain"] == domain and place in it["types"]
        }
        if name not in found:
            raise KeyError(f"those {domain}s have no feature {name!r}, only {sorted(found)}")
        return found[name]

    def _joined(self, feature: dict[str, Any]) -> Array:
        name = feature["file"].removesuffix(".npy")
        return np.concatenate([part._required(name) for part in self.parts])

    def _of_edges(self, name: str) -> Array:
        prefix = "csc_" if self.manifest["options"]["layout"] == ["csc"] else ""
        return np.concatenate([part._required(prefix + name) for part in self.parts])
