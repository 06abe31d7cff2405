"""Raw files to DistDGL partitions: graphmill beside DGL's `partition_graph`, in turns.

Run it in the environment of examples/requirements.txt. The peer reads with pyarrow, numbers the
nodes with NumPy and assigns them at random; its time leaves out Python's imports.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import BINARY, Measured, measure, require

NODES, EDGES, WIDTH, PARTS = 1_000_000, 10_000_000, 64, 4

JOB = f"""
input.paths = ["edges.parquet"]
nodes = [{{ paths = ["ids.npy"], features = [{{ name = "x", files = ["x.npy"] }}] }}]
graph.duplicates = "keep"
output = {{ path = "graph", parts = {PARTS}, partition = "hash" }}
export = [{{ to = "distdgl", path = "ours" }}]
"""


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(1)
    ids = rng.choice(1 << 40, NODES, replace=False)
    src, dst = ids[(rng.random((2, EDGES)) ** 2 * NODES).astype(np.int64)]
    pq.write_table(pa.table({"src": src, "dst": dst}), folder / "edges.parquet")
    np.save(folder / "ids.npy", ids)
    np.save(folder / "x.npy", rng.random((NODES, WIDTH), np.float32))
    (folder / "job.toml").write_text(JOB)


def with_dgl(folder: Path) -> None:
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    import pyarrow.compute as pc
    import torch

    start = time.perf_counter()
    ids, edges = pa.array(np.load(folder / "ids.npy")), pq.read_table(folder / "edges.parquet")
    ends = [pc.index_in(edges[end], ids).to_numpy().astype(np.int64) for end in ("src", "dst")]
    del edges
    graph = dgl.graph(tuple(map(torch.from_numpy, ends)), num_nodes=len(ids))
    graph.ndata["x"] = torch.from_numpy(np.load(folder / "x.npy"))
    dgl.distributed.partition_graph(graph, "g", PARTS, f"{folder}/theirs", part_method="random")
    print(time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory", default="8GiB", help="graphmill's budget")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return with_dgl(args.peer)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_inputs(folder)
        ours: list[Measured] = []
        theirs: list[Measured] = []
        for _ in range(args.runs):
            for name in ("graph", "ours", "theirs"):
                shutil.rmtree(folder / name, ignore_errors=True)
            os.sync()
            ours.append(measure(BINARY, "run", folder / "job.toml", "--memory", args.memory))
            peer = measure(sys.executable, __file__, "--peer", folder)
            theirs.append(Measured(float(peer.printed[-1]), peer.peak_mib, []))
        books = [json.loads((folder / b).read_text()) for b in ("ours/graph.json", "theirs/g.json")]
        sizes = [(book["num_nodes"], book["num_edges"]) for book in books]
        require(sizes[0] == sizes[1], f"the graphs differ: {sizes}")
    seconds = [median(run.seconds for run in runs) for runs in (ours, theirs)]
    peaks = [median(run.peak_mib for run in runs) for runs in (ours, theirs)]
    for name, time_taken, peak in zip(("graphmill", "DGL"), seconds, peaks, strict=True):
        print(f"{name:10}{time_taken:7.2f} s{peak:7.0f} MiB")
    print(f"{seconds[1] / seconds[0]:.1f}x as fast, in {peaks[0] / peaks[1]:.2f} of the memory")


if __name__ == "__main__":
    main()
