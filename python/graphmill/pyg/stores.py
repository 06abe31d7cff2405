"""A graph behind PyTorch Geometric's interfaces for remote data. Neither can be written to."""

from typing import Any, NoReturn

import numpy as np
import torch
from torch_geometric import data as pyg

from ..nodes import as_array
from .batches import as_graph
from .naming import Naming, as_tensor


def refuse() -> NoReturn:
    raise TypeError("a stored graph changes only by graphmill.update")


class FeatureStore(pyg.FeatureStore):  # type: ignore[misc,unused-ignore]
    """The nodes' features, of which only the rows that are asked for are read."""

    def __init__(self, graph: Any) -> None:
        super().__init__()
        self.graph = as_graph(graph)

    def get_all_tensor_attrs(self) -> list[Any]:
        types = Naming(self.graph).node_types
        return [
            pyg.TensorAttr(key, name) for key in types for name in self.graph.nodes(key).features
        ]

    def _get_tensor(self, attr: Any) -> torch.Tensor | None:
        nodes = self.graph.nodes(attr.group_name)
        if attr.attr_name not in nodes.features:
            return None
        index = attr.index if attr.is_set("index") else None
        if isinstance(index, slice):
            index = np.arange(*index.indices(len(nodes)))
        elif index is not None and (index := as_array(index)).dtype == bool:
            index = np.flatnonzero(index)
        rows = as_tensor(attr.attr_name, nodes.feature(attr.attr_name, index))
        return rows[0] if index is not None and index.ndim == 0 else rows

    def _get_tensor_size(self, attr: Any) -> tuple[int, ...] | None:
        nodes = self.graph.nodes(attr.group_name)
        feature = self.graph._features("node", nodes._place).get(attr.attr_name)
        return None if feature is None else (len(nodes), *feature["shape"])

    def _put_tensor(self, tensor: Any, attr: Any) -> bool:
        refuse()

    def _remove_tensor(self, attr: Any) -> bool:
        refuse()


class GraphStore(pyg.GraphStore):  # type: ignore[misc,unused-ignore]
    """The edges of each type in COO, which are read whole when they are asked for."""

    def __init__(self, graph: Any) -> None:
        super().__init__()
        self.graph = as_graph(graph)

    def get_all_edge_attrs(self) -> list[Any]:
        graph = self.graph
        return [
            pyg.EdgeAttr(
                key, "coo", size=tuple(len(graph._nodes[end]) for end in graph._ends(place))
            )
            for place, key in enumerate(Naming(graph).edge_types)
        ]

    def _get_edge_index(self, edge_attr: Any) -> tuple[torch.Tensor, torch.Tensor] | None:
        if (
            edge_attr.layout.value != "coo"
            or edge_attr.edge_type not in Naming(self.graph).edge_types
        ):
            return None
        sources, targets = torch.from_numpy(self.graph.edge_index(edge_attr.edge_type))
        return sources, targets

    def _put_edge_index(self, edge_index: Any, edge_attr: Any) -> bool:
        refuse()

    def _remove_edge_index(self, edge_attr: Any) -> bool:
        refuse()
