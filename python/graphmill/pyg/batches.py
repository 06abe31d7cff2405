"""Samples from some seeds, and makes PyTorch Geometric's batch of that."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch_geometric.data import Data, HeteroData

from .. import _native
from .._engine import Draw, Keys
from ..graph import Graph, load
from ..nodes import REMOVED, as_array
from .naming import Naming

Fanouts = Sequence[int] | Mapping[Any, Sequence[int]]
Seeds = list[tuple[int, ArrayLike, ArrayLike]]

INDEX_KEYS = ("index_dir", "memory", "workers", "temp_dir", "progress")


class Batches:
    """Takes the arguments that both loaders share out of `options`."""

    def __init__(self, data: Any, num_neighbors: Fanouts, options: Keys) -> None:
        self.graph = as_graph(data)
        self.naming = Naming(self.graph)
        self.time: str | None = options.pop("time_attr")
        self.transform: Callable[[Any], Any] | None = options.pop("transform")
        # These only tune PyG's own sampler.
        for key in "is_sorted", "filter_per_worker":
            options.pop(key, None)
        for key in "transform_sampler_output", "neighbor_sampler", "batch_sampler":
            if options.pop(key, None) is not None:
                raise ValueError(f"graphmill samples and gathers in one call, so it takes no {key}")
        kind = options.pop("subgraph_type")
        kind = getattr(kind, "value", kind) if options.pop("directed", True) else "induced"
        strategy = options.pop("temporal_strategy")
        if kind not in ("directional", "bidirectional", "induced"):
            raise ValueError(f"expected 'directional', 'bidirectional' or 'induced', not {kind!r}")
        if strategy not in ("uniform", "last"):
            raise ValueError(
                f"expected the temporal_strategy 'uniform' or 'last', not {strategy!r}"
            )
        self.mirrors = kind == "bidirectional"
        self.draw = Draw(
            by_hop(self.graph, num_neighbors),
            replace=options.pop("replace"),
            latest=strategy == "last",
            disjoint=options.pop("disjoint") or self.time is not None,
            induced=kind == "induced",
        )

        stored = {it["name"] for it in self.graph.manifest.get("features", [])} - {REMOVED}
        stored |= {"weight"} if self.graph.manifest["weight_type"] else set()
        features = options.pop("features", None)
        self.features = list(
            stored if features is None else [features] if isinstance(features, str) else features
        )
        weights = options.pop("weight_attr")
        self._config = {key: options.pop(key) for key in INDEX_KEYS if key in options}
        self._folder = self._config.pop("index_dir", None)
        self._index = {
            "time": self.time,
            "weights": "weight" if weights == "edge_weight" and weights not in stored else weights,
            "mask": options.pop("edge_mask", None),
        }
        if self._index["mask"] is not None:
            warn_of_unmasked(self.graph, self._index["mask"])
        self._sampler: _native.Sampler | None = self.open(self._index, self.features)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sampler": None}

    def open(self, index: Keys, features: Sequence[str] = ()) -> _native.Sampler:
        return self.graph._sampler(index | {"folder": self._folder}, features, **self._config)

    def sample(
        self, seeds: Seeds, stream: tuple[int, int, int], barred: Sequence[Any] = ()
    ) -> Data | HeteroData:
        self._sampler = self._sampler or self.open(self._index, self.features)
        nodes, edges = self._sampler.sample(seeds, barred, stream, self.draw)
        naming = self.naming
        data = naming.empty()
        has_hops = not (self.mirrors or self.draw.induced)
        for key, (numbers, roots, counts, features) in zip(naming.node_types, nodes, strict=True):
            store = naming.store(data, key)
            store["num_nodes"] = len(numbers)
            store["n_id"] = torch.from_numpy(numbers)
            if has_hops:
                store["num_sampled_nodes"] = counts
            if self.draw.disjoint:
                store["batch"] = torch.from_numpy(roots)
            for name, rows in features:
                naming.put(store, "node", name, rows)
        if self.mirrors:
            edges = [mirrored(edges, naming, place) for place in range(len(edges))]
        for key, (numbers, ends, counts, features) in zip(naming.edge_types, edges, strict=True):
            store = naming.store(data, key)
            store["edge_index"] = torch.from_numpy(ends)
            store["e_id"] = torch.from_numpy(numbers)
            if has_hops:
                store["num_sampled_edges"] = counts
            for name, rows in features:
                naming.put(store, "edge", name, rows)
        return data

    def finish(self, data: Data | HeteroData) -> Any:
        return data if self.transform is None else self.transform(data)


def as_graph(data: Any) -> Graph:
    if isinstance(data, tuple) and hasattr(data[-1], "graph"):
        data = data[-1].graph
    if isinstance(data, str | os.PathLike):
        return load(data)
    if not isinstance(data, Graph):
        raise TypeError(f"expected a graphmill.Graph or its folder, not a {type(data).__name__}")
    return data


def by_hop(graph: Graph, fanouts: Fanouts) -> list[list[int]]:
    """For each hop, one fanout for all edge types, or one for each."""
    if not isinstance(fanouts, Mapping):
        return [[int(fanout)] for fanout in fanouts]
    given = {edge_place(graph, key): own for key, own in fanouts.items()}
    if missing := [key for place, key in enumerate(graph.edge_types) if place not in given]:
        raise ValueError(f"num_neighbors lacks {missing[0]}: give it zeros to leave it out")
    if len({len(own) for own in given.values()}) != 1:
        raise ValueError("expected as many hops for each edge type in num_neighbors")
    return [list(map(int, hop)) for hop in zip(*(given[it] for it in sorted(given)), strict=True)]


def edge_place(graph: Graph, key: Any) -> int:
    """Of an edge type that is a tuple, or is written `user:buys:item`."""
    return graph._edge_place(tuple(key.split(":")) if isinstance(key, str) else key)  # type: ignore[arg-type]


def warn_of_unmasked(graph: Graph, mask: str) -> None:
    """A type that goes the other way without the mask may well have the held-out edges."""
    masked = [key for at, key in enumerate(graph.edge_types) if mask in graph._features("edge", at)]
    for key in set(graph.edge_types) - set(masked):
        if any((key[2], key[0]) == (it[0], it[2]) and twin(graph, it) is None for it in masked):
            advice = "if they are the reverses, build with undirected=True in their place"
            warnings.warn(
                f"{key} has no {mask}, so all its edges are sampled: {advice}", stacklevel=4
            )


def twin(graph: Graph, key: Any) -> int | None:
    """The place of the type that has the reverses of another's edges, if there is one."""
    if key is None or key[0] == key[2]:
        return graph._edge_place(key)
    relation = key[1].removeprefix("rev_") if key[1].startswith("rev_") else f"rev_{key[1]}"
    back = key[2], relation, key[0]
    return graph.edge_types.index(back) if back in graph.edge_types else None


def as_mask(values: NDArray[Any], name: str) -> NDArray[np.bool_]:
    if not np.isin(values, (0, 1)).all():
        raise ValueError(f"{name} is no mask: it has other values than 0 and 1")
    return np.asarray(values.ravel() != 0)


def as_times(batches: Batches, times: Any, count: int, name: str) -> NDArray[np.int64]:
    """In the unit of the graph's feature. If that holds dates, it is microseconds since 1970 UTC."""
    if getattr(getattr(times, "dtype", None), "tz", None) is not None:
        times = times.to_numpy("datetime64[us]")
    values = as_array(times)
    features = batches.graph.manifest["features"]
    has_dates = any(it["name"] == batches.time and "time" in it for it in features)
    if values.dtype.kind == "M" and not has_dates:
        raise ValueError(f"{name} has dates, and {batches.time} plain integers: give it those too")
    if values.dtype.kind == "M" and np.isnat(values).any():
        raise ValueError(f"{name} has a missing date")
    if values.shape != (count,) or (count and values.dtype.kind not in "iuM"):
        raise ValueError(
            f"expected {count} integers or dates in {name}, not {values.shape} of {values.dtype}"
        )
    if values.dtype.kind == "M":
        return values.astype("datetime64[us]").view(np.int64)
    if has_dates and count and not 1e13 < abs(np.median(values)) < 1e17:
        warnings.warn(
            f"{name} seems not to be in microseconds since 1970, as {batches.time} is", stacklevel=4
        )
    return values.astype(np.int64)


def mirrored(edges: list[Any], naming: Naming, place: int) -> Any:
    """The sampled edges of one type, with the reverses of those that mirror it, once for each pair."""
    if (back := twin(naming.graph, naming.edge_types[place])) is None:
        return edges[place]
    (numbers, ends, _, features), (more, other_ends, _, other) = edges[place], edges[back]
    both = np.concatenate([ends, other_ends[::-1]], axis=1)
    _, kept = np.unique(both[::-1], axis=1, return_index=True)
    others = dict(other)
    rows = [
        (name, np.concatenate([it, others[name]])[kept]) for name, it in features if name in others
    ]
    return np.concatenate([numbers, more])[kept], np.ascontiguousarray(both[:, kept]), [], rows
