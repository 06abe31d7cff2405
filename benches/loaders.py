"""The loaders and the builder, from Python. Run it with `scripts/with-pyg --peer`.

cpu      batches for each CPU second, beside PyG's loader on pyg-lib
threads  batches a second, on one thread and on two
large    an epoch in a cgroup whose memory is a quarter of the graph's size; it needs root
frames   a build from a data frame, beside one from its Parquet file
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

import graphmill
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import torch
import torch_geometric as pyg
from graphmill.pyg import NeighborLoader
from harness import CACHE, require

FANOUTS, BATCH_SIZE, BATCHES, RUNS = [10, 5], 1024, 300, 5


def with_features(source: Path, folder: Path, width: int) -> graphmill.Graph:
    ids = graphmill.build(source, folder / "bare", overwrite=True).ids()
    np.save(folder / "ids.npy", ids)
    rows = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (len(ids), width))
    np.random.default_rng(1).random(dtype=np.float32, out=rows)
    nodes = {"paths": folder / "ids.npy", "features": [{"name": "x", "files": folder / "x.npy"}]}
    return graphmill.build(source, folder / "graph", nodes=nodes, parts=8, overwrite=True)


def options(graph: graphmill.Graph) -> dict[str, Any]:
    seeds = np.random.default_rng(2).permutation(graph.num_nodes)[: BATCHES * BATCH_SIZE]
    return {
        "num_neighbors": FANOUTS,
        "input_nodes": torch.from_numpy(seeds),
        "batch_size": BATCH_SIZE,
    }


def rates(loaders: list[Any], clock: Callable[[], float]) -> list[float]:
    """Each loader's batches a second, in turns and after an epoch to warm up."""

    def epoch(loader: Any) -> float:
        start = clock()
        return sum(1 for _ in loader) / (clock() - start)

    turns = [[epoch(loader) for loader in loaders] for _ in range(1 + RUNS)][1:]
    return [median(own) for own in zip(*turns, strict=True)]


def cpu(source: Path, folder: Path) -> None:
    graph = with_features(source, folder, 64)
    start = time.perf_counter()
    ours = NeighborLoader(graph, **options(graph))
    print(f"the index took {time.perf_counter() - start:.1f} s")
    peer = pyg.loader.NeighborLoader(graph.to_pyg(), **options(graph))
    fast, slow = rates([ours, peer], time.process_time)
    print(f"graphmill {fast:.0f} batches a CPU second, pyg-lib {slow:.0f}: {fast / slow:.1f}x")


def threads(source: Path, folder: Path) -> None:
    graph = with_features(source, folder, 64)
    loaders = [NeighborLoader(graph, threads=count, **options(graph)) for count in (1, 2)]
    one, two = rates(loaders, time.perf_counter)
    print(f"{one:.0f} batches a second on one thread, {two:.0f} on two: {two / one:.2f}x")


def large(source: Path, folder: Path) -> None:
    graph = with_features(source, folder, 512)
    files = [path for path in Path(graph.folder).rglob("*") if path.is_file()]
    size = sum(path.stat().st_size for path in files)
    for path in files:  # Pages that are cached already would not count against the limit.
        with open(path) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    root = Path("/sys/fs/cgroup")
    is_old = (root / "memory").is_dir()
    group = (root / "memory" if is_old else root) / f"graphmill-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if is_old else "memory.max")).write_text(str(size // 4))
        print(f"a graph of {size >> 20} MiB, in {size >> 22} MiB: ", end="", flush=True)
        enter = f'echo $$ > {group}/cgroup.procs && exec "$@"'
        command = [sys.executable, __file__, "large", "--epoch", str(graph.folder)]
        subprocess.run(["sh", "-c", enter, "sh", *command], check=True)
    finally:
        group.rmdir()


def epoch_of(folder: Path) -> None:
    graph = graphmill.load(folder)
    keys = options(graph)
    keys["input_nodes"] = keys["input_nodes"][: graph.num_nodes // 10]
    loader = NeighborLoader(graph, memory="128MiB", **keys)
    start = time.perf_counter()
    count = sum(1 for _ in loader)
    print(f"{count} batches, {count / (time.perf_counter() - start):.1f} a second")


def frames(source: Path, folder: Path) -> None:
    names = pyarrow.csv.ReadOptions(column_names=["src", "dst"])
    numbers = pyarrow.csv.read_csv(source, names, pyarrow.csv.ParseOptions(delimiter="\t"))
    texts = pa.table(
        {
            end: pa.compute.binary_join_element_wise("n", numbers[end].cast(pa.string()), "")
            for end in ("src", "dst")
        }
    )
    for name, table in ("integers", numbers), ("strings", texts):
        pq.write_table(table, folder / "edges.parquet")
        build = partial(graphmill.build, out=folder / "built", parts=8, overwrite=True)
        sources = table, folder / "edges.parquet"
        turns = [[timeit(partial(build, it), number=1) for it in sources] for _ in range(RUNS)]
        frame, file = map(median, zip(*turns, strict=True))
        require(
            build(table).manifest["parts"] == build(sources[1]).manifest["parts"], "other bytes"
        )
        print(f"{name}: {frame:.2f} s from the frame, {file:.2f} s from its file")


def main() -> None:
    benchmarks = {"cpu": cpu, "threads": threads, "large": large, "frames": frames}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--epoch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    if args.epoch:
        return epoch_of(args.epoch)
    import workloads

    for name in args.names:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](workloads.ensure("ints", 21, CACHE), Path(scratch))


if __name__ == "__main__":
    main()
