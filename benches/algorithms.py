"""The steps that compute on a whole graph, each as a whole job from a stored graph to a stored result.

steps  on `ints` and on a road-like mesh: with one worker, two, two processes and in 192 MiB; beside
       NetworKit's algorithm alone, on a graph that it has loaded
live   `follow --view components`: its memory, and the time of a batch of 1,000 changes
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

import networkit as nk
import numpy as np
import polars as pl
import workloads
from harness import BINARY, CACHE, degrees, ids, joined, measure, record

PLACES = {
    "1 worker": ["--workers", 1],
    "2 workers": ["--workers", 2],
    "2 processes": ["--workers", 1, "--processes", 2],
    "in 192 MiB": ["--workers", 2, "--memory", "192MiB"],
}


def write_mesh(path: Path, side: int) -> Path:
    """A grid that lacks a fifth of its streets, whose others have lengths."""
    rng = np.random.default_rng(1)
    grid = np.arange(side * side).reshape(side, side)
    ends = np.concatenate(
        [[grid[:-1].ravel(), grid[1:].ravel()], [grid[:, :-1].ravel(), grid[:, 1:].ravel()]], 1
    )
    src, dst = ends[:, rng.random(ends.shape[1]) < 0.8]
    pl.DataFrame({"src": src, "dst": dst, "weight": 0.1 + rng.random(len(src))}).write_parquet(path)
    return path


def edges_of(graph: Path) -> tuple[Any, Any]:
    counts = degrees(graph)
    return np.repeat(np.arange(len(counts), dtype="u8"), counts), joined(graph, "indices").astype(
        "u8"
    )


def cases(graph: Path) -> dict[str, tuple[str, Callable[[], Any] | None]]:
    """Each step's keys, and NetworKit's algorithm if it has the same."""
    ends, count = edges_of(graph), len(degrees(graph))
    hub = int(degrees(graph).argmax())
    peer = nk.GraphFromCoo(ends, n=count, directed=True)
    low, high = (
        np.unique(np.sort(ends, 0)[:, ends[0] != ends[1]].T.copy().view("V16"))
        .view("u8")
        .reshape(-1, 2)
        .T.copy()
    )
    simple = nk.GraphFromCoo((low, high), n=count)
    ranks = nk.centrality.PageRank(
        peer, 0.85, 0, distributeSinks=nk.centrality.SinkHandling.DistributeSinks
    )
    ranks.maxIterations = 10
    start = f"op = 'distances', nodes = {{ ids = [{ids(graph)[hub]}] }}"
    found: dict[str, tuple[str, Callable[[], Any] | None]] = {
        "pagerank": ("op = 'pagerank', rounds = 10", ranks.run),
        "components": ("op = 'components'", nk.components.WeaklyConnectedComponents(peer).run),
        "strong": (
            "op = 'components', kind = 'strong'",
            nk.components.StronglyConnectedComponents(peer).run,
        ),
        "hops": (start, nk.distance.BFS(peer, hub, storePaths=False).run),
        "communities": ("op = 'communities', rounds = 3", None),
        "cores": ("op = 'cores'", nk.centrality.CoreDecomposition(simple).run),
        "triangles": ("op = 'triangles'", None),
        "walks": ("op = 'walks', length = 10", None),
    }
    if record(graph, "manifest")["weight_type"]:
        weighted = nk.GraphFromCoo(
            (joined(graph, "weights"), ends), n=count, directed=True, weighted=True
        )
        found["lengths"] = (
            f"{start}, weights = 'weight'",
            nk.distance.Dijkstra(weighted, hub, storePaths=False).run,
        )
    return found


def run_step(graph: Path, keys: str, *place: object) -> float:
    (graph.parent / "job.toml").write_text(f"from = '{graph}'\nstep = [{{ {keys} }}]")
    job = [BINARY, "run", graph.parent / "job.toml", "--device", "cpu", "--overwrite"]
    return measure(*job, "-o", graph.parent / "out", *place).seconds


def steps(folder: Path, runs: int) -> None:
    measure(
        BINARY, "build", workloads.ensure("ints", 21, CACHE), "--parts", 8, "-o", folder / "ints"
    )
    measure(
        BINARY,
        "build",
        write_mesh(folder / "mesh.parquet", 2000),
        "--undirected",
        "--parts",
        8,
        "-o",
        folder / "mesh",
    )
    for graph in folder / "ints", folder / "mesh":
        print(f"{graph.name:12}", *(f"{name:>12}" for name in [*PLACES, "NetworKit"]))
        for name, (keys, peer) in cases(graph).items():
            turns = 1 if name == "triangles" else runs
            ours = [
                median(run_step(graph, keys, *place) for _ in range(turns))
                for place in PLACES.values()
            ]
            theirs = [median(timeit(peer, number=1) for _ in range(runs))] if peer else []
            print(f"{name:12}", *(f"{seconds:10.2f} s" for seconds in ours + theirs), flush=True)


def live(folder: Path, runs: int) -> None:
    sources: dict[str, list[object]] = {
        "ints at 1/8": [workloads.ensure("ints", 18, CACHE)],
        "mesh": [write_mesh(folder / "mesh.parquet", 700), "--no-weights"],
    }
    for name, source in sources.items():
        graph, rng = folder / "graph", np.random.default_rng(2)
        measure(BINARY, "build", *source, "--parts", 8, "--overwrite", "-o", graph)
        step = run_step(graph, "op = 'components'")
        names = np.array(ids(graph))
        src, dst = (names[ends] for ends in edges_of(graph))
        command = [BINARY, "follow", graph, "-", "--view", "components", "--memory", "16GiB"]
        start = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as follower:
            assert follower.stdin and follower.stdout
            follower.stdout.readline()
            loaded, batches = time.perf_counter() - start, []
            for _ in range(3 * runs):
                gone, new = rng.integers(0, len(src), (2, 500))
                rows = [f"-,{a},{b}\n" for a, b in zip(src[gone], dst[gone], strict=True)]
                rows += [
                    f"+,{a},{b}\n"
                    for a, b in zip(src[new], dst[np.minimum(new + 9, len(dst) - 1)], strict=True)
                ]
                start = time.perf_counter()
                follower.stdin.write("".join([*rows, "\n"]).encode())
                follower.stdin.flush()
                while "batch" not in json.loads(follower.stdout.readline()):
                    pass
                batches.append(time.perf_counter() - start)
            status = Path(f"/proc/{follower.pid}/status").read_text()
            follower.stdin.close()
            follower.stdout.read()
        peak = int(status.split("VmHWM:")[1].split()[0]) << 10
        print(
            f"{name}: {len(names):,} nodes and {len(src):,} edges load in {loaded:.1f} s and {peak >> 20} MiB;",
            end=" ",
        )
        print(f"a batch takes {median(batches):.3f} s, and the step {step:.3f} s")


def main() -> None:
    benchmarks = {"steps": steps, "live": live}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for name in args.names:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch), args.runs)


if __name__ == "__main__":
    main()
