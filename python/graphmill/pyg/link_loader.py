"""Batches of edges to predict."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.sampler import NegativeSampling

from ..graph import Graph
from ..nodes import as_array
from ..part import Array
from .batches import Batches, Fanouts, Seeds, as_mask, as_times, edge_place, twin
from .negatives import Negatives
from .schedule import Loader, Order


class LinkNeighborLoader(Loader):
    """PyG's `LinkNeighborLoader`, on a `graphmill.Graph`.

    `edge_label_index` may name a mask of edges, and `edge_label` one of their features. Those edges
    then see only what came before their own time. `true_negatives` keeps negatives off the graph's
    edges, and `hide_targets` keeps a batch's edges and their reverses out of its sample.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        *,
        true_negatives: bool = False,
        hide_targets: bool | Sequence[Any] = False,
        **options: Any,
    ) -> None:
        options |= {"replace": replace, "subgraph_type": subgraph_type, "disjoint": disjoint}
        options |= {"temporal_strategy": temporal_strategy, "time_attr": time_attr}
        options |= {"weight_attr": weight_attr, "transform": transform}
        batches = Batches(data, num_neighbors, options)
        edges = SeedEdges(batches, edge_label_index, edge_label, edge_label_time, hide_targets)
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        if neg_sampling is not None:
            edges.oppose(NegativeSampling.cast(neg_sampling), true_negatives)
        super().__init__(edges, **options)


def stored_edges(graph: Graph, place: int, mask: str | None, names: list[str]) -> list[Array]:
    """The sources, the targets and some features of the edges in a `mask`. It reads a part at a time."""
    pieces = []
    for part in graph.parts:
        of_type = graph._of_part(part, "edge_types") == place if len(graph.edge_types) > 1 else ...
        chosen = ... if mask is None else as_mask(graph._edge_rows(part, mask, place), mask)
        columns = [graph._store.within_types(ends[of_type][chosen]) for ends in part.edges()]
        for name in names:
            are_weights = name == "weight" and name not in graph._features("edge", place)
            rows = (
                graph._of_part(part, "weights")[of_type]
                if are_weights
                else graph._edge_rows(part, name, place)
            )
            columns.append(rows[chosen])
        pieces.append(columns)
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def hidden_types(graph: Graph, place: int, given: Any) -> list[tuple[int, bool]]:
    """The types in which the targets are hidden, each with whether it goes the other way."""
    if not given:
        return []
    ends = graph._ends(place)
    if given is True and ends[0] != ends[1] and twin(graph, graph.edge_types[place]) is None:
        for key in (it for at, it in enumerate(graph.edge_types) if graph._ends(at) == ends[::-1]):
            warnings.warn(
                f"if {key} has the targets' reverses, pass hide_targets=[{key}]", stacklevel=4
            )
    others = [] if given is True else [edge_place(graph, key) for key in given]
    if any(graph._ends(at) not in (ends, ends[::-1]) for at in others):
        raise ValueError("expected hide_targets to list edge types between the targets' node types")
    return [(at, graph._ends(at) != ends) for at in (place, *others)]


class SeedEdges:
    def __init__(self, batches: Batches, given: Any, labels: Any, times: Any, hides: Any) -> None:
        graph = batches.graph
        key = None
        if isinstance(given, tuple | list) and len(given) == 3 and isinstance(given[0], str):
            key, given = tuple(given), None
        elif isinstance(given, tuple | list) and len(given) == 2 and names_type(given[0]):
            key, given = given
        self.place = edge_place(graph, key)
        self.is_listed = not (given is None or isinstance(given, str))
        is_timed = False
        if not self.is_listed:
            is_own = times is None or (isinstance(times, str) and times == batches.time)
            is_timed = is_own and batches.time in graph._features("edge", self.place)
            names = [
                it for it in (labels, batches.time if is_timed else times) if isinstance(it, str)
            ]
            src, dst, *columns = stored_edges(graph, self.place, given, names)
            given = np.stack([src, dst])
            labels = columns.pop(0) if isinstance(labels, str) else labels
            times = columns.pop().ravel().astype(np.int64) if columns else times
            if is_timed:
                times = np.maximum(times, np.iinfo(np.int64).min + 1) - 1
        self.pairs = as_array(given)
        if self.pairs.ndim != 2 or len(self.pairs) != 2 or self.pairs.dtype.kind not in "iu":
            raise ValueError(
                "expected edge_label_index to be two rows of node numbers, or a mask's name"
            )
        self.pairs = self.pairs.astype(np.int64)
        if (times is None) != (batches.time is None):
            raise ValueError(
                "expected both time_attr and edge_label_time, unless stored edges have that feature"
            )
        self.times = (
            None if times is None else as_times(batches, times, len(self), "edge_label_time")
        )
        self.labels = None if labels is None else as_array(labels)
        if self.labels is not None and self.labels.shape[:1] != (len(self),):
            raise ValueError(f"expected {len(self)} rows in edge_label; a name needs stored edges")
        self.batches = batches
        # Seeds from before their own time cannot see their targets among edges that have times.
        self.hidden = [
            (place, is_turned)
            for place, is_turned in hidden_types(graph, self.place, hides)
            if not (is_timed and batches.time in graph._features("edge", place))
        ]
        self.negatives: Negatives | None = None

    def oppose(self, how: Any, avoids_edges: bool) -> None:
        """Adds negatives to each batch. Their label is 0, so other labels move up if they have that."""
        if self.labels is not None and how.is_triplet():
            raise ValueError("triplets take no edge_label")
        if self.labels is not None and self.labels.min(initial=1) == 0:
            are_floats = self.labels.dtype.kind == "f"
            self.labels = (self.labels if are_floats else self.labels.astype(np.int64)) + 1
        self.negatives = Negatives(self.batches, self.place, how, avoids_edges)

    def __len__(self) -> int:
        return int(self.pairs.shape[1])

    def __getitem__(self, order: Order) -> Any:
        count = len(order.inputs)
        src, dst = self.pairs[:, order.inputs]
        times = np.zeros(count, np.int64) if self.times is None else self.times[order.inputs]
        labels = None if self.labels is None else self.labels[order.inputs]
        barred = [
            (place, *((dst, src) if is_turned else (src, dst)), times)
            for place, is_turned in self.hidden
        ]
        are_triplets = self.negatives is not None and self.negatives.keeps_sources
        if self.negatives is not None:
            more = math.ceil(count * self.negatives.amount)
            drawn = self.negatives.draw(order.stream, np.resize(src, more), np.resize(times, more))
            dst = np.concatenate([dst, drawn[1]])
            if not are_triplets:
                src = np.concatenate([src, drawn[0]])
                labels = np.ones(count, np.float32) if labels is None else labels
                labels = np.concatenate([labels, np.zeros((more, *labels.shape[1:]), labels.dtype)])

        seeds, src_places, dst_places = self._seeds(src, dst, times)
        data = self.batches.sample(seeds, order.stream, barred)
        naming = self.batches.naming
        if self.batches.draw.disjoint:
            owners = torch.from_numpy(
                np.concatenate([np.arange(len(it)) % count for it in (src, dst)])
            )
            for key in naming.node_types:
                nodes = naming.store(data, key)
                nodes["batch"] = owners[nodes["batch"]]
        edges = naming.store(data, naming.edge_types[self.place])
        ends = self.batches.graph._ends(self.place)
        sources, targets = (naming.store(data, naming.node_types[end]) for end in ends)
        src_times = None if self.times is None else np.resize(times, len(src))
        added: list[tuple[Any, str, Array | None]] = [(edges, "input_id", order.inputs.copy())]
        if are_triplets:
            opposed = dst_places[count:].reshape(-1, count).T
            added += [
                (sources, "src_index", src_places),
                (targets, "dst_pos_index", dst_places[:count]),
            ]
            added += [
                (targets, "dst_neg_index", opposed[:, 0] if opposed.shape[1] == 1 else opposed)
            ]
            added += [(sources, "seed_time", src_times), (targets, "seed_time", src_times)]
        else:
            added += [(edges, "edge_label_index", np.stack([src_places, dst_places]))]
            added += [(edges, "edge_label", labels), (edges, "edge_label_time", src_times)]
        for store, name, values in added:
            if values is not None:
                store[name] = torch.from_numpy(np.ascontiguousarray(values))
        return self.batches.finish(data)

    def _seeds(self, src: Array, dst: Array, times: Array) -> tuple[Seeds, Array, Array]:
        """The seeds for some ends, whose `times` repeat; and the place of each end among its type's."""
        ends = self.batches.graph._ends(self.place)
        groups = [[src, dst]] if ends[0] == ends[1] else [[src], [dst]]
        seeds: Seeds = []
        places = []
        for node_type, group in zip(ends, groups, strict=False):
            numbers = np.concatenate(group)
            own = np.arange(len(numbers))
            if not self.batches.draw.disjoint:
                numbers, own = np.unique(numbers, return_inverse=True)
            timed = np.concatenate([np.resize(times, len(it)) for it in group])
            seeds.append((node_type, numbers, timed[:0] if self.times is None else timed))
            places.append(own)
        src_places, dst_places = np.split(np.concatenate(places), [len(src)])
        return seeds, src_places, dst_places


def names_type(key: object) -> bool:
    return isinstance(key, str) or (isinstance(key, tuple) and isinstance(key[0], str))
