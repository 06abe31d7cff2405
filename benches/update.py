"""Times `update` and `follow` on the `strings` graph in 8 parts, beside a rebuild.

update   A change of 0.1% of the edges, half removals and half additions, as a whole process.
follow   The time from writing a batch of 1,000 such changes to reading its answer.
memory   The resident memory of `follow` over a million batches of one change, on a small graph.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from statistics import median, quantiles

import numpy as np
import polars as pl
import workloads
from harness import BINARY, CACHE, Measured, measure, record, require, warm

BATCH = 1000
NEW_NODE_SHARE = 0.05


def build(source: Path, graph: Path) -> Measured:
    shutil.rmtree(graph, ignore_errors=True)
    warm(source)
    return measure(BINARY, "build", source, "--parts", 8, "--device", "cpu", "-o", graph)


def draw(edges: pl.DataFrame, count: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Stored edges to remove, and as many to add: with their degrees' skew, and some new nodes."""
    rng = np.random.default_rng(seed)
    gone, sources, targets = (edges[rng.integers(0, len(edges), count // 2)] for _ in range(3))
    new = pl.Series([f"usr_{n:016x}" for n in rng.integers(0, 2**63, count // 2)])
    is_old = pl.Series(rng.random(count // 2) >= NEW_NODE_SHARE)
    return gone, pl.DataFrame({"src": sources["src"].zip_with(is_old, new), "dst": targets["dst"]})


def update(source: Path, runs: int, scratch: Path) -> None:
    edges, graph = pl.read_csv(source), scratch / "graph"
    gone, added = draw(edges, len(edges) // 1000, seed=2)
    gone.write_csv(scratch / "remove.csv")
    added.write_csv(scratch / "add.csv")
    expected = pl.concat([edges.join(gone, on=["src", "dst"], how="anti"), added]).n_unique()
    del edges
    changes = ["--remove", scratch / "remove.csv", "--add", scratch / "add.csv"]
    rebuilds, updates = [], []
    for _ in range(runs):
        rebuilds.append(build(source, graph))
        updates.append(measure(BINARY, "update", graph, *changes, "--device", "cpu"))
    measure(BINARY, "verify", graph)
    require(record(graph, "manifest")["num_edges"] == expected, "the edges are miscounted")
    rebuild, took = (median(run.seconds for run in each) for each in (rebuilds, updates))
    peak = median(run.peak_mib for run in updates)
    print(f"update: {len(gone) + len(added)} changes in {took:.2f} s and {peak:.0f} MiB")
    print(f"update: a rebuild takes {rebuild:.2f} s, or {rebuild / took:.1f}x as long")


def follow(source: Path, runs: int, scratch: Path) -> None:
    edges, graph, batches = pl.read_csv(source), scratch / "graph", []
    for seed in range(200):
        rows = zip(*(side.iter_rows() for side in draw(edges, BATCH, seed)), strict=True)
        batches.append("".join(f"-,{a},{b}\n+,{c},{d}\n" for (a, b), (c, d) in rows) + "\n")
    del edges
    rebuild = median(build(source, graph).seconds for _ in range(runs))
    started, seconds, pipe = time.perf_counter(), [], subprocess.PIPE
    with subprocess.Popen([BINARY, "follow", graph, "-"], stdin=pipe, stdout=pipe) as process:
        assert process.stdin and process.stdout
        edges_shown = json.loads(process.stdout.readline())["edges"]
        ready = time.perf_counter() - started
        for batch in batches:
            started = time.perf_counter()
            process.stdin.write(batch.encode())
            process.stdin.flush()
            line = process.stdout.readline()
            seconds.append(time.perf_counter() - started)
            require(json.loads(line)["changes"] == BATCH, "a batch was split")
            edges_shown = json.loads(line).get("edges", edges_shown)
        started = time.perf_counter()
        process.communicate()
        fold = time.perf_counter() - started
    require(record(graph, "manifest")["num_edges"] == edges_shown, "the fold and views disagree")
    typical, slow, worst = median(seconds), quantiles(seconds, n=20)[-1], max(seconds)
    print(f"follow: ready in {ready:.2f} s; the last fold took {fold:.2f} s")
    print(f"follow: median {typical * 1e3:.1f} ms, 95% {slow * 1e3:.1f}, most {worst * 1e3:.1f}")
    print(f"follow: a rebuild takes {rebuild:.2f} s, or {rebuild / typical:.0f}x the median")


def memory(_source: Path, _runs: int, scratch: Path) -> None:
    batches, nodes, rng = 1_000_000, 1000, np.random.default_rng(3)
    (scratch / "edges.csv").write_text("".join(f"{n},{(n + 1) % nodes}\n" for n in range(nodes)))
    build(scratch / "edges.csv", scratch / "graph")
    draws = rng.integers(0, [2, nodes, 100], (batches, 3)).tolist()
    feed = "".join(f"{'+-'[sign]},{src},{dst}\n\n" for sign, src, dst in draws).encode()
    options = ["-", "--fold-changes", "50000"]
    pipe, resident = subprocess.PIPE, []
    with subprocess.Popen(
        [BINARY, "follow", scratch / "graph", *options], stdin=pipe, stdout=pipe
    ) as process:
        assert process.stdin and process.stdout
        threading.Thread(target=process.stdin.write, args=[feed + b"\n" * 2**16]).start()
        for line in process.stdout:
            batch = json.loads(line).get("batch", 1)
            if batch % (batches // 10) == 0:
                status = Path(f"/proc/{process.pid}/status").read_text()
                resident.append(int(status.split("VmRSS:")[1].split()[0]) // 1024)
            if batch == batches:
                break
        process.communicate()
    print(f"memory: MiB resident after each {batches // 10} batches: {resident}")


def main() -> None:
    cases = {case.__name__: case for case in (update, follow, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--scale", type=int, default=21, help="16 << SCALE edges")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    source = workloads.ensure("strings", args.scale, CACHE)
    for name in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](source, args.runs, Path(scratch))


if __name__ == "__main__":
    main()
