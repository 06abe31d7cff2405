"""What PyTorch Geometric's objects call a graph's types and features."""

from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from ..graph import Graph
from ..part import Array

MASKS = ("train_mask", "val_mask", "test_mask")
# What a batch has of its own.
TAKEN = {"batch", "batch_size", "e_id", "edge_index", "edge_label", "edge_label_index", "input_id"}
TAKEN |= {"n_id", "num_edges", "num_nodes", "num_sampled_edges", "num_sampled_nodes", "seed_time"}


class Naming:
    """Features keep their names. One whose name is taken gets `node_` or `edge_` before it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.node_types: list[Any] = list(graph.node_types) or [None]
        self.edge_types: list[Any] = list(graph.edge_types) or [None]
        stored = graph.manifest.get("features", [])
        weights = [{"domain": "edge", "name": "weight"}]
        self._names: dict[tuple[str, str], str] = {}
        used = {it["name"] for it in stored} | TAKEN
        of_nodes = [] if graph.node_types else graph.nodes().features
        taken = {"node": TAKEN, "edge": TAKEN | {"weight", *of_nodes}}
        for domain, name in dict.fromkeys((it["domain"], it["name"]) for it in stored + weights):
            own = name
            while name in taken[domain] and (own == name or own in used):
                own = f"{domain}_{own}"
            used.add(own)
            self._names[domain, name] = own

    def empty(self) -> Data | HeteroData:
        return HeteroData() if self.graph.node_types else Data()

    def store(self, data: Data | HeteroData, key: Any) -> Any:
        """Where `data` keeps the attributes of one node type or edge type."""
        return data.stores[0] if key is None else data[key]

    def put(self, store: Any, domain: str, name: str, rows: Array) -> None:
        store[self._names[domain, name]] = as_tensor(name, rows)


def as_tensor(name: str, rows: Array) -> torch.Tensor:
    return torch.from_numpy(rows != 0 if name in MASKS else rows)


def whole(graph: Graph) -> Data | HeteroData:
    """The graph in memory."""
    naming = Naming(graph)
    data = naming.empty()
    for key in naming.node_types:
        store, nodes = naming.store(data, key), graph.nodes(key)
        store.num_nodes = len(nodes)
        for name in nodes.features:
            naming.put(store, "node", name, nodes.feature(name))
    for place, key in enumerate(naming.edge_types):
        store = naming.store(data, key)
        store.edge_index = torch.from_numpy(graph.edge_index(key))
        if (weights := graph.weights(key)) is not None:
            naming.put(store, "edge", "weight", weights)
        for name in graph._features("edge", place):
            naming.put(store, "edge", name, graph.edge_feature(name, key))
    return data
