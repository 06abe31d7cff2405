"""Draws the pairs that a link predictor should reject."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..nodes import as_array
from .batches import Batches

Numbers = NDArray[np.int64]

# How often a pair is drawn anew, if it will not do.
ATTEMPTS = 30


class Ends:
    """The nodes at one end of an edge type that may be drawn, in order of any times they have."""

    def __init__(self, batches: Batches, place: int, weights: Any) -> None:
        nodes = batches.graph._nodes[place]
        self.count = len(nodes)
        self.times: Numbers | None = None
        self.sums: NDArray[np.float64] | None = None
        self.numbers: Numbers | None = None
        is_timed = batches.time is not None and batches.time in nodes.features
        if weights is None and not is_timed and not batches.graph.manifest.get("removed_nodes"):
            return
        weights = np.ones(len(nodes)) if weights is None else as_array(weights)
        if weights.shape != (len(nodes),):
            raise ValueError(f"expected {len(nodes)} weights for negatives, not {weights.shape}")
        self.numbers = np.flatnonzero(nodes._are_present() & (weights > 0))
        if is_timed:
            times = nodes.feature(str(batches.time), self.numbers).ravel()
            order = np.argsort(times, kind="stable")
            self.numbers, self.times = self.numbers[order], times[order]
        self.sums = np.cumsum(weights[self.numbers], dtype=np.float64)

    def all_until(self, time: int) -> Numbers:
        numbers = np.arange(self.count) if self.numbers is None else self.numbers
        return numbers if self.times is None else numbers[self.times <= time]

    def draw(self, rng: np.random.Generator, times: Numbers) -> Numbers:
        """One for each of the `times` that exists by then, or else the earliest."""
        if self.numbers is None or self.sums is None:
            return rng.integers(self.count, size=len(times))
        last: Any = len(self.numbers) - 1
        if self.times is not None:
            last = np.maximum(np.searchsorted(self.times, times, "right") - 1, 0)
        places = np.searchsorted(self.sums, rng.random(len(times)) * self.sums[last], "right")
        drawn: Numbers = self.numbers[np.minimum(places, last)]
        return drawn


class Negatives:
    """For one edge type, as PyG's `NegativeSampling` says."""

    def __init__(self, batches: Batches, place: int, how: Any, avoids_edges: bool) -> None:
        self.batches, self.place, self.avoids_edges = batches, place, avoids_edges
        self.amount: float = how.amount
        self.keeps_sources: bool = how.is_triplet()
        ends = zip(batches.graph._ends(place), (how.src_weight, how.dst_weight), strict=True)
        self.sources, self.targets = (Ends(batches, *end) for end in ends)
        if avoids_edges:
            batches.open({})

    def draw(self, stream: tuple[int, int, int], sources: Numbers, times: Numbers) -> Numbers:
        """Pairs as two rows, one for each of the `times`. A triplet keeps its one of the `sources`."""
        rng = np.random.default_rng(stream)
        pairs = np.stack([sources, sources])
        left = np.arange(len(times))
        for _ in range(ATTEMPTS):
            if not self.keeps_sources:
                pairs[0, left] = self.sources.draw(rng, times[left])
            pairs[1, left] = self.targets.draw(rng, times[left])
            if not self.avoids_edges:
                return pairs
            src, dst = pairs[:, left]
            left = left[self.batches.open({}).has_edges((self.place, src, dst, ()))]
            if not left.size:
                return pairs
        for at in left:
            pairs[1, at] = self._scan(rng, pairs[0, at], pairs[1, at], times[at])
        return pairs

    def _scan(self, rng: np.random.Generator, source: int, drawn: int, time: int) -> int:
        """A target for a `source` that has edges to most, by a look at all."""
        targets = self.targets.all_until(time)
        edges = (self.place, np.full(len(targets), source), targets, ())
        free = targets[~self.batches.open({}).has_edges(edges)]
        if not free.size:
            warnings.warn(
                "a node has edges to all targets, so its negatives are edges", stacklevel=2
            )
        return int(rng.choice(free)) if free.size else drawn
