"""A whole graph: its parts, its ids and features, and its form in other libraries."""

import json
import os
import re
import weakref
from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._engine import Call, Draw
from ._places import Place, Url, as_place, on_disk
from .nodes import Nodes, as_array, as_column
from .part import Array, Part

if TYPE_CHECKING:
    import pandas as pd
    import scipy.sparse
    import torch
    from torch_geometric.data import Data, HeteroData

FORMAT_VERSION = 2

EdgeType = tuple[str, str, str]
"""The source's type, the relation and the target's type."""


_OPEN: "weakref.WeakSet[Graph]" = weakref.WeakSet()


def _forget_busy_stores() -> None:
    for graph in _OPEN:
        if "_store" in vars(graph) and graph._store.is_busy():
            del graph._store


os.register_at_fork(after_in_child=_forget_busy_stores)


def load(folder: str | PathLike[str]) -> "Graph":
    """Opens the graph in a folder or at a URL. Only its manifest is read, and nothing verified."""
    path = as_place(folder)
    if isinstance(path, Url):
        text = _native.manifest_at(path)
    elif not (path := path.absolute()).exists():
        raise FileNotFoundError(f"{folder} does not exist")
    else:
        file = path / "manifest.json"
        text = file.read_bytes() if file.is_file() else None
    if text is None:
        raise FileNotFoundError(f"{folder} is not a graphmill output: it has no manifest.json")
    try:
        manifest = json.loads(text)
    except ValueError as error:
        raise ValueError(f"{path / 'manifest.json'} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != "graphmill":
        raise ValueError(f"{folder} is not a graphmill output: its manifest.json is another's")
    if (version := manifest["version"]) > FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version}: upgrade graphmill to read it")
    return Graph(path, manifest)


class Graph:
    """A stored graph. Nodes are numbered from 0, and edges part by part in stored order."""

    def __init__(self, folder: Place, manifest: dict[str, Any]) -> None:
        self.folder = folder
        self.manifest = manifest
        self.num_nodes: int = manifest["num_nodes"]
        self.num_edges: int = manifest["num_edges"]
        self.node_types: list[str] = manifest.get("node_types", [])
        self.edge_types: list[EdgeType] = [
            (of["src"], of["relation"], of["dst"]) for of in manifest.get("edge_types", [])
        ]
        self.parts = [Part(folder, entry) for entry in manifest["parts"]]
        self._nodes = [Nodes(self, place) for place in range(max(len(self.node_types), 1))]
        self._samplers: dict[str, _native.Sampler] = {}
        self._inode = 0
        if not isinstance(folder, Url):
            # While the folder is open, one that replaces it cannot get its inode.
            handle = os.open(folder, os.O_PATH)
            weakref.finalize(self, os.close, handle)
            self._inode = os.fstat(handle).st_ino
        _OPEN.add(self)

    def __getstate__(self) -> tuple[Place, dict[str, Any], int]:
        return self.folder, self.manifest, self._inode

    def __setstate__(self, state: tuple[Place, dict[str, Any], int]) -> None:
        Graph.__init__(self, *state[:2])
        self._inode = state[2]

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes:,} nodes and {self.num_edges:,} edges"
        return f"<Graph of {sizes} in {len(self.parts)} part(s)>"

    def nodes(self, node_type: str | None = None) -> Nodes:
        """The nodes of one type: their ids, their features, and their numbers within the type."""
        return self._nodes[self._place(node_type)]

    def ids(self, numbers: ArrayLike | None = None) -> Array:
        """The original ids of the nodes with these `numbers`, or of all."""
        wanted = np.arange(self.num_nodes) if numbers is None else as_array(numbers)
        if wanted.size and wanted.dtype.kind not in "iu":
            raise TypeError(f"expected node numbers, not values of type {wanted.dtype}")
        if (outside := wanted[(wanted < 0) | (wanted >= self.num_nodes)]).size:
            raise IndexError(f"expected node numbers below {self.num_nodes}, not {outside[0]}")
        ids = self._store.ids(wanted.ravel())
        return np.asarray(ids, object if isinstance(ids, list) else None).reshape(wanted.shape)

    def numbers(self, ids: Iterable[int | str], node_type: str | None = None) -> NDArray[np.int64]:
        """The numbers of the nodes with these `ids`. Raises `KeyError` for one that is no node."""
        return self._find(ids, self._place(node_type))

    def neighbours(
        self,
        id: int | str,
        node_type: str | None = None,
        direction: str = "out",
        edge_type: EdgeType | None = None,
    ) -> Array:
        """The id at the other end of each edge that goes `out` of a node, or comes `in`.

        A direction that is not stored is read from an index, which the first such call builds.
        """
        if direction not in ("out", "in"):
            raise ValueError(f"expected the direction 'out' or 'in', not {direction!r}")
        self._require_same()
        own, other = (0, 2) if direction == "out" else (2, 0)
        chosen = range(max(len(self.edge_types), 1))
        if edge_type is not None:
            chosen = range(self._edge_place(edge_type), self._edge_place(edge_type) + 1)
            node_type = node_type or edge_type[own]
        place = self._place(node_type)
        types = [at for at in chosen if self._ends(at)[own // 2] == place]
        reached = {self._ends(at)[other // 2] for at in types} or {place}
        if len(reached) > 1:
            found = [self.edge_types[at] for at in types]
            raise ValueError(f"its neighbours have several types: give an edge_type among {found}")
        nodes = self._nodes[reached.pop()]
        [number] = self._find([id], place)

        layout = self.manifest["options"]["layout"]
        if "csc" in layout if direction == "in" else layout != ["csc"]:
            numbers, of_edges = self._store.neighbours(number, direction == "in")
            return nodes._own(self.ids(numbers[np.isin(of_edges, types)]))
        seeds = [(place, self._store.within_types([number]), ())]
        sampled, edges = self._sampler({"direction": direction}).sample(
            seeds, [], (0, 0, 0), Draw([[-1]])
        )
        places = np.concatenate([np.empty(0, int), *(edges[at][1][0] for at in types)])
        return nodes.ids(np.sort(sampled[nodes._place][0][places]))

    def node_feature(self, name: str, node_type: str | None = None) -> Array:
        """A feature in memory, with a row for each node of its type in order of their numbers."""
        return self.nodes(node_type).feature(name)

    def edge_feature(self, name: str, edge_type: EdgeType | None = None) -> Array:
        """A feature in memory, with a row for each edge of its type in order of their numbers."""
        place = self._edge_place(edge_type)
        self._require_same()
        return np.concatenate([self._edge_rows(part, name, place) for part in self.parts])

    def edges(self, edge_type: EdgeType | None = None) -> tuple[Array, Array]:
        """The numbers of the sources and of the targets of all edges, or of those of one type."""
        self._require_same()
        sources, targets = map(np.concatenate, zip(*map(Part.edges, self.parts), strict=True))
        chosen = self._chosen(edge_type)
        return sources[chosen], targets[chosen]

    def edge_index(self, edge_type: EdgeType | None = None) -> NDArray[np.int64]:
        """The edges of one type as two rows, of sources and of targets, numbered within their types."""
        self._edge_place(edge_type)
        return np.stack([self._store.within_types(ends) for ends in self.edges(edge_type)])

    def weights(self, edge_type: EdgeType | None = None) -> Array | None:
        """The weights of those edges, if the graph has any."""
        if self.manifest["weight_type"] is None:
            return None
        return self._of_edges("weights")[self._chosen(edge_type)]

    def table(self, name: str) -> pa.Table:
        """The table that the step of this `name` wrote."""
        tables: dict[str, list[str]] = {}
        for file in sorted(self.manifest.get("files", ())):
            if found := re.search(r"(?:^|/)results/([^/]+)/[^/]+\.parquet$", file):
                tables.setdefault(found[1], []).append(file)
        if name not in tables:
            raise KeyError(f"no step wrote a table named {name!r}, only {sorted(tables)}")
        return pa.concat_tables(pq.read_table(on_disk(self.folder / it)) for it in tables[name])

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

    def to_pandas(self, edge_type: EdgeType | None = None) -> "pd.DataFrame":
        """The edges of one type: `src` and `dst` in their own ids, any `weight`, and the features."""
        import pandas as pd

        place = self._edge_place(edge_type)
        ends = zip(("src", "dst"), self._ends(place), self.edge_index(edge_type), strict=True)
        table = {name: self._nodes[of].ids()[numbers] for name, of, numbers in ends}
        if (weights := self.weights(edge_type)) is not None:
            table["weight"] = weights
        for name, feature in self._features("edge", place).items():
            column = as_column(self.edge_feature(name, edge_type), feature)
            table[f"feature.{name}" if name in table else name] = column
        return pd.DataFrame(table)

    def to_pyg(self) -> "Data | HeteroData":
        """All of it in memory for PyTorch Geometric: as `HeteroData`, if it has types."""
        from .pyg.naming import whole

        return whole(self)

    @cached_property
    def _store(self) -> _native.Store:
        self._require_same()
        for part in () if isinstance(self.folder, Url) else self.parts:
            part._path("nodes.parquet")
        return _native.Store(self.folder, json.dumps(self.manifest))

    def _require_same(self) -> None:
        # In a bucket, no two graphs have files of one name.
        if not isinstance(self.folder, Url) and self.folder.stat().st_ino != self._inode:
            raise ValueError(f"{self.folder} has changed since the graph was loaded: load it again")

    def _sampler(
        self, options: dict[str, Any], features: Iterable[str] = (), **config: Any
    ) -> _native.Sampler:
        call, names = Call(config), sorted(features)
        text = call.text(options)
        if (key := f"{text} {names}") not in self._samplers:
            self._require_same()
            self._samplers[key] = call(lambda engine: engine.sampler(self._store, text, names))
        return self._samplers[key]

    def _find(self, ids: Iterable[int | str], place: int) -> NDArray[np.int64]:
        if isinstance(ids, str):
            raise TypeError(f"expected a list of ids, such as [{ids!r}]")
        wanted = as_array(ids).tolist() if hasattr(ids, "__array__") else list(ids)
        numbers = self._store.find(place, list(map(str, wanted)))  # An id is its text: 7 is "7".
        if (numbers < 0).any():
            raise KeyError(wanted[numbers.argmin()])
        return numbers

    def _ends(self, place: int) -> tuple[int, int]:
        """The node types of an edge type's sources and targets."""
        if not self.edge_types:
            return 0, 0
        src, _, dst = self.edge_types[place]
        return self.node_types.index(src), self.node_types.index(dst)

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

    def _features(self, domain: str, place: int) -> dict[str, dict[str, Any]]:
        features: list[dict[str, Any]] = self.manifest.get("features", [])
        return {
            it["name"]: it for it in features if it["domain"] == domain and place in it["types"]
        }

    def _feature(self, name: str, domain: str, place: int) -> dict[str, Any]:
        found = self._features(domain, place)
        if name not in found:
            raise KeyError(f"those {domain}s have no feature {name!r}, only {sorted(found)}")
        return found[name]

    def _edge_rows(self, part: Part, name: str, place: int) -> Array:
        """A feature's rows for a part's edges of one type."""
        feature = self._feature(name, "edge", place)
        rows = part._required(feature["file"].removesuffix(".npy"))
        if len(feature["types"]) == 1:
            return rows
        types = self._of_part(part, "edge_types")
        chosen: Array = rows[types[np.isin(types, feature["types"])] == place]
        return chosen

    def _of_part(self, part: Part, name: str) -> Array:
        prefix = "csc_" if self.manifest["options"]["layout"] == ["csc"] else ""
        return part._required(prefix + name)

    def _of_edges(self, name: str) -> Array:
        return np.concatenate([self._of_part(part, name) for part in self.parts])
