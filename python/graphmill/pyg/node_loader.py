"""Batches of seed nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..nodes import as_array
from .batches import Batches, Fanouts, as_mask, as_times
from .schedule import Loader, Order


class NeighborLoader(Loader):
    """PyG's `NeighborLoader`, on a `graphmill.Graph`.

    `input_nodes` are numbers within their type, a mask, or the name of one; in a typed graph, after
    their type: `("user", "train_mask")`. docs/pyg.md has the keywords that it adds to PyG's.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        options |= {"replace": replace, "subgraph_type": subgraph_type, "disjoint": disjoint}
        options |= {"temporal_strategy": temporal_strategy, "time_attr": time_attr}
        options |= {"weight_attr": weight_attr, "transform": transform}
        batches = Batches(data, num_neighbors, options)
        super().__init__(SeedNodes(batches, input_nodes, input_time), **options)


class SeedNodes:
    def __init__(self, batches: Batches, given: Any, times: Any) -> None:
        graph = batches.graph
        node_type = None
        if isinstance(given, str) and given in graph.node_types:
            node_type, given = given, None
        elif isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str):
            node_type, given = given
        nodes = graph.nodes(node_type)
        if given is None or isinstance(given, str):
            given = nodes._are_present() if given is None else as_mask(nodes.feature(given), given)
        given = as_array(given)
        self.is_listed = given.dtype != bool
        if given.dtype == bool and given.shape == (len(nodes),):
            self.numbers = self.inputs = np.flatnonzero(given)
        elif given.ndim == 1 and (given.dtype.kind in "iu" or not given.size):
            self.numbers, self.inputs = given.astype(np.int64), np.arange(len(given))
        else:
            raise ValueError(
                "expected node numbers, or a mask with a value for each node; `graph.nodes().numbers(ids)` gives those of ids"
            )
        if (outside := self.numbers[(self.numbers < 0) | (self.numbers >= len(nodes))]).size:
            raise IndexError(
                f"expected node numbers below {len(nodes)}, not {outside[0]}; `graph.nodes().numbers(ids)` gives those of ids"
            )

        if times is None and batches.time in nodes.features:
            times = batches.time
        if (times is None) != (batches.time is None):
            raise ValueError(
                "expected both time_attr and input_time, unless the seeds have that feature"
            )
        if isinstance(times, str):
            times = nodes.feature(times, self.numbers).ravel()
        self.times = (
            None if times is None else as_times(batches, times, len(self.numbers), "input_time")
        )
        self.batches, self.place = batches, nodes._place

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, order: Order) -> Any:
        times = order.inputs[:0] if self.times is None else self.times[order.inputs]
        data = self.batches.sample([(self.place, self.numbers[order.inputs], times)], order.stream)
        naming = self.batches.naming
        store = naming.store(data, naming.node_types[self.place])
        store["input_id"] = torch.from_numpy(self.inputs[order.inputs])
        store["batch_size"] = len(order.inputs)
        if self.times is not None:
            store["seed_time"] = torch.from_numpy(times)
        return self.batches.finish(data)
