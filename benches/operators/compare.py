"""Times the operator library beside DGL and PaddlePaddle on the same cores, and checks its answers.

scripts/with-python benches/operators/requirements.txt python benches/operators/compare.py
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from libdgl import Arrays, Coo, use_every_core
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]

# As in main.rs.
FANOUT, FEATURES, SEED, HASHES, BUCKETS = 10, 16, 7, 4, 1_000_003


@dataclass
class Inputs:
    """Edges in no order, among a tenth as many nodes, of which a tenth are seeds."""

    row: NDArray[Any]
    col: NDArray[Any]
    seeds: NDArray[Any]
    counts: NDArray[Any]
    features: NDArray[np.float32]
    weights: NDArray[np.float32]

    @staticmethod
    def generate(edges: int, index: str) -> "Inputs":
        random, nodes = np.random.default_rng(SEED), edges // 10

        def endpoints() -> NDArray[Any]:
            # The node of rank r has a degree in proportion to r^(-3/4).
            ranks = (nodes * random.random(edges) ** 4).astype(np.int64)
            return np.asarray(random.permutation(nodes).astype(index)[ranks])

        seeds = random.permutation(nodes)[: nodes // 10].astype(index)
        counts = random.multinomial(edges, [1 / len(seeds)] * len(seeds)).astype(index)
        features = random.standard_normal((nodes, FEATURES), np.float32)
        # Distinct, since DGL breaks ties in no fixed order.
        weights = ((1 + random.permutation(edges)) / edges).astype(np.float32)
        return Inputs(endpoints(), endpoints(), seeds, counts, features, weights)


def equal(ours: Arrays, theirs: Arrays) -> bool:
    return all(np.array_equal(a, b.ravel()) for a, b in zip(ours, theirs, strict=True))


def close(ours: Arrays, theirs: Arrays) -> bool:
    """Sums differ by the order of their additions."""
    return bool(np.allclose(ours[0], theirs[0].ravel(), rtol=1e-3, atol=1e-2))


@dataclass
class Case:
    peer: Callable[[], Arrays]
    target: int = 1
    agree: Callable[[Arrays, Arrays], bool] = equal
    # What the peer needs before each run, which is not timed.
    prepare: Callable[[], object] = lambda: None


def cases(inputs: Inputs) -> dict[str, Case]:
    row, col, seeds, counts, x, weights = vars(inputs).values()
    nodes, copies = len(x), [row.copy(), col.copy()]
    m = Coo(nodes, row, col)
    tensors = [paddle.to_tensor(array) for array in (seeds, col, counts.astype(np.int32))]
    table = tensors[1].reshape([-1, 1])

    def unsort() -> None:
        copies[0][:], copies[1][:] = row, col

    def sort(then_coalesce: bool) -> Arrays:
        copy = Coo(nodes, *copies)
        copy.sort_in_place()
        return copy.coalesce() if then_coalesce else [*copies, copy.data]

    def reindex() -> Arrays:
        return [np.from_dlpack(out) for out in paddle.geometric.reindex_graph(*tensors)]

    def hash_rows() -> Arrays:
        out = paddle._legacy_C_ops.hash(table, "num_hash", HASHES, "mod_by", BUCKETS)
        return [np.from_dlpack(out)]

    def are_entries(ours: Arrays) -> bool:
        rows, cols, ids = ours
        return equal([rows, cols], [row[ids], col[ids]]) and len(np.unique(ids)) == len(ids)

    def same_sort(ours: Arrays, theirs: Arrays) -> bool:
        """DGL's sort is not stable, so the edge ids are held to the definition instead."""
        rows, cols, ids = (np.diff(array) for array in ours)
        stable = bool(np.all(ids[(rows == 0) & (cols == 0)] > 0))
        return equal(ours[:2], theirs[:2]) and are_entries(ours) and stable

    def same_counts(ours: Arrays, theirs: Arrays) -> bool:
        return equal(ours[:1], theirs[:1]) and are_entries(ours)

    return {
        "sort": Case(lambda: sort(False), 2, same_sort, unsort),
        "coalesce": Case(lambda: sort(True), 2, equal, unsort),
        "reindex": Case(reindex, 2),
        "to-csr": Case(m.to_csr),
        "slice-range": Case(lambda: m.slice_range(nodes // 4, nodes // 2)),
        "slice-rows": Case(lambda: m.slice_rows(seeds)),
        "slice-matrix": Case(lambda: m.slice_matrix(seeds, seeds)),
        "top-k": Case(lambda: m.top_k(seeds, FANOUT, weights)),
        "sample": Case(lambda: m.sample(seeds, FANOUT, None), agree=same_counts),
        "sample-weighted": Case(lambda: m.sample(seeds, FANOUT, weights), agree=same_counts),
        "labor": Case(lambda: m.labor(seeds, FANOUT, SEED)),
        "spmm-sum": Case(lambda: m.spmm("mul", "sum", x, weights.reshape(-1, 1)), agree=close),
        "spmm-max": Case(lambda: m.spmm("copy_lhs", "max", x, None)),
        "sddmm-dot": Case(lambda: m.sddmm("dot", x), agree=close),
        "sddmm-add": Case(lambda: m.sddmm("add", x)),
        "hash": Case(hash_rows),
    }


def time_peer(case: Case, runs: int) -> tuple[float, Arrays]:
    seconds: list[float] = []
    result: Arrays = []
    for _ in range(runs):
        result = []
        case.prepare()
        start = time.perf_counter()
        result = case.peer()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def build() -> str:
    """Has cargo build main.rs, and returns its path."""
    cargo = ["cargo", "bench", "--bench", "operators", "--no-run", "--message-format", "json"]
    lines = subprocess.check_output(cargo, cwd=ROOT, text=True).splitlines()
    built = [message for message in map(json.loads, lines) if message.get("executable")]
    return next(str(m["executable"]) for m in built if m["target"]["name"] == "operators")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="which to run (default: all)")
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--width", choices=["32", "64"], default="64", help="bits in an index")
    parser.add_argument("--runs", type=int, default=5, help="how many to take the median of")
    parser.add_argument("--program", help="a build of main.rs (default: have cargo make one)")
    options = parser.parse_args()

    program = options.program or build()
    inputs = Inputs.generate(options.edges, f"int{options.width}")
    known, missed = cases(inputs), []
    if unknown := set(options.cases) - set(known):
        parser.error(f"no case is called {unknown.pop()}: choose from {', '.join(known)}")
    print(f"{options.edges:,} edges, {options.width}-bit indices, {use_every_core()} threads")
    print(f"{'case':16} {'ours, ms':>9} {'peer, ms':>9} {'speed-up':>9} {'target':>7}")
    with tempfile.TemporaryDirectory() as folder:
        for name, array in vars(inputs).items():
            array.tofile(Path(folder, name))
        for name in options.cases or known:
            case = known[name]
            theirs, expected = time_peer(case, options.runs)
            command = [program, folder, name, options.width, str(options.runs)]
            ours = statistics.median(map(float, subprocess.check_output(command).split()))
            found = [np.fromfile(Path(folder, f"out-{i}"), a.dtype) for i, a in enumerate(expected)]
            if not case.agree(found, expected):
                sys.exit(f"error: the answers to {name} differ")
            times = f"{ours * 1e3:9.1f} {theirs * 1e3:9.1f} {theirs / ours:8.2f}x"
            print(f"{name:16} {times} {case.target:6}x", flush=True)
            if theirs / ours < case.target:
                missed.append(name)
    if missed:
        sys.exit(f"missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
