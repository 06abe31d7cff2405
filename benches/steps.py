"""Times steps on the `ints` graph beside SciPy and DGL, in turns.

hops     two hops of 64 f32 features, from files to files; also in 512 MiB
batches  an epoch of minibatches of 1,024 seeds, with 10 and then 5 neighbours, from the built graph
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from harness import BINARY, CACHE, ROOT, degrees, ids, joined, measure, record, require, warm

WIDTH, BATCH_SIZE, FANOUTS = 64, 1024, [10, 5]

HOPS = """
input.paths = ["edges.tsv"]
nodes = [{ paths = ["ids.npy"], features = [{ name = "x", files = ["x.npy"] }] }]
step = [{ op = "propagate", feature = "x", hops = 2 }]
output.parts = 8
"""

SAMPLE = f"""
from = "graph"
[[step]]
op = "minibatches"
sampler = "frontier"
batch-size = {BATCH_SIZE}
fanouts = {FANOUTS}
"""


def hops_with_scipy(folder: Path) -> float:
    """Writes the graph and the result. Unlike graphmill, it stores no copy of the input feature."""
    import peers
    from scipy.sparse import csr_array

    start = time.perf_counter()
    _, nodes, rows, cols = peers.number_with_arrow(folder / "edges.tsv")
    keys = peers.distinct_keys(rows, cols)
    indptr = np.searchsorted(keys, np.arange(len(nodes) + 1) << 32).astype(np.int32)
    indices = keys.astype(np.int32)
    peers.write(folder / "theirs", nodes, indptr, indices, None)
    inward = csr_array((np.ones(len(keys), np.float32), indices, indptr), (len(nodes),) * 2).T
    features = np.load(folder / "x.npy")[np.argsort(np.load(folder / "ids.npy"))]
    np.save(folder / "theirs/x_hop2.npy", inward @ (inward @ features))
    return time.perf_counter() - start


def batches_with_dgl(folder: Path) -> float:
    """Times the sampling alone, once the graph is in memory by its in-edges."""
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    import torch

    out_degrees, targets = degrees(folder / "graph"), joined(folder / "graph", "indices")
    sources = np.repeat(np.arange(len(out_degrees)), out_degrees)
    graph = dgl.graph((torch.from_numpy(sources), torch.from_numpy(targets).long())).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1])
    batches = torch.randperm(len(out_degrees)).split(BATCH_SIZE)
    sampler.sample_blocks(graph, batches[0])
    start = time.perf_counter()
    for seeds in batches:
        sampler.sample_blocks(graph, seeds)
    return time.perf_counter() - start


def hops(folder: Path, runs: int) -> None:
    rng = np.random.default_rng(1)
    nodes = rng.permutation(np.array(ids(folder / "graph")))
    np.save(folder / "ids.npy", nodes)
    np.save(folder / "x.npy", rng.random((len(nodes), WIDTH), np.float32))
    (folder / "hops.toml").write_text(HOPS)
    run = [BINARY, "run", folder / "hops.toml", "--device", "cpu", "-o"]
    ours, theirs = [], []
    for _ in range(runs):
        for name in ("ours", "theirs"):
            shutil.rmtree(folder / name, ignore_errors=True)
        os.sync()
        warm(folder / "edges.tsv")
        ours.append(measure(*run, folder / "ours"))
        theirs.append(measure(sys.executable, __file__, "hops", "--peer", folder))
    result = joined(folder / "ours", "node.x_hop2")
    require(np.allclose(result, np.load(folder / "theirs/x_hop2.npy"), 1e-4), "the results differ")
    os.sync()
    capped = measure(*run, folder / "capped", "--memory", "512MiB")
    same = record(folder / "capped", "manifest") == record(folder / "ours", "manifest")
    require(same and capped.peak_mib <= 512, f"in 512 MiB: other bytes, or {capped.peak_mib} MiB")
    seconds = median(run.seconds for run in ours), median(float(r.printed[-1]) for r in theirs)
    print(f"graphmill   {seconds[0]:6.2f} s{ours[-1].peak_mib:7.0f} MiB")
    print(f"in 512 MiB  {capped.seconds:6.2f} s{capped.peak_mib:7.0f} MiB")
    print(f"SciPy       {seconds[1]:6.2f} s{theirs[-1].peak_mib:7.0f} MiB")
    print(f"hops: {seconds[1] / seconds[0]:.1f}x as fast")


def batches(folder: Path, runs: int) -> None:
    (folder / "sample.toml").write_text(SAMPLE)
    run = [BINARY, "run", folder / "sample.toml", "--device", "cpu", "--overwrite", "-o"]
    python = [ROOT / "scripts/with-python", ROOT / "examples/requirements.txt", "python"]
    ours, theirs = [], []
    for _ in range(runs):
        measure(*run, folder / "sampled")
        stages = record(folder / "sampled", "run")["stages"]
        ours.append(next(stage["seconds"] for stage in stages if "step" in stage))
        theirs.append(float(measure(*python, __file__, "batches", "--peer", folder).printed[-1]))
    count = record(folder / "sampled", "manifest")["steps"][0]["counts"]["batches"]
    rates = [count / median(seconds) for seconds in (ours, theirs)]
    print(f"{count} batches: graphmill {rates[0]:.1f} a second, DGL {rates[1]:.1f}")


def main() -> None:
    benchmarks = {"hops": (hops, hops_with_scipy), "batches": (batches, batches_with_dgl)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return print(benchmarks[args.names[0]][1](args.peer))
    import workloads

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "edges.tsv").symlink_to(workloads.ensure("ints", 21, CACHE))
        measure(BINARY, "build", folder / "edges.tsv", "--parts", 8, "-o", folder / "graph")
        for name in args.names:
            benchmarks[name][0](folder, args.runs)


if __name__ == "__main__":
    main()
