"""From raw tables to a trained GraphSAGE model, through graphmill and DistDGL.

    scripts/with-python examples/requirements.txt python examples/train_sage.py

The graph has planted classes: most edges stay within one, and a node's own features are only a
noisy hint of it. The model can thus do well only if edges, features and labels all line up.
"""

import os
import subprocess
import tempfile
from pathlib import Path

os.environ["DGLBACKEND"] = "pytorch"

import dgl
import numpy as np
import pandas as pd
import torch
from dgl.nn import SAGEConv

NODES, EDGES, WIDTH = 4_000, 30_000, 16
TOPICS = np.array(["art", "law", "maths", "sport"])

JOB = """
[input]
paths = ["links.csv"]

[[nodes]]
paths = ["pages.parquet"]
id = "page"

[[masks]]
train = 0.5
test = 0.5

[graph]
undirected = true

[output]
path = "graph"

[[export]]
to = "distdgl"
path = "partitions"
"""


def write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    names = np.array([f"page-{number:x}" for number in rng.permutation(NODES)])
    topics = np.arange(NODES) % len(TOPICS)
    src, anywhere = rng.integers(0, NODES, (2, EDGES))
    dst = np.where(rng.random(EDGES) < 0.8, anywhere - topics[anywhere] + topics[src], anywhere)
    pd.DataFrame({"src": names[src], "dst": names[dst]}).to_csv(folder / "links.csv", index=False)
    words = (np.eye(WIDTH)[topics] + rng.normal(size=(NODES, WIDTH))).astype(np.float32)
    pages = pd.DataFrame({"page": names, "words": list(words), "topic": TOPICS[topics]})
    pages.sample(frac=1, random_state=0).to_parquet(folder / "pages.parquet", index=False)


def accuracy(graph: dgl.distributed.DistGraph, fanout: int) -> float:
    """Trains two layers on so many sampled neighbours of each node, and tests them."""
    layers = torch.nn.ModuleList([SAGEConv(WIDTH, 32, "mean"), SAGEConv(32, len(TOPICS), "mean")])
    optimizer = torch.optim.Adam(layers.parameters(), lr=0.01)
    sampler = dgl.dataloading.NeighborSampler([fanout] * 2)

    def predict(seeds: torch.Tensor) -> torch.Tensor:
        inputs, _, blocks = sampler.sample_blocks(graph, seeds)
        return layers[1](blocks[1], layers[0](blocks[0], graph.ndata["words"][inputs]).relu())

    train, test = (dgl.distributed.node_split(graph.ndata[f"{k}_mask"]) for k in ("train", "test"))
    for _ in range(8):
        for seeds in train[torch.randperm(len(train))].split(250):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                predict(seeds), graph.ndata["topic"][seeds]
            ).backward()
            optimizer.step()
    return float((predict(test).argmax(1) == graph.ndata["topic"][test]).float().mean())


def main() -> None:
    torch.manual_seed(0)
    dgl.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_tables(folder)
        (folder / "job.toml").write_text(JOB)
        program = os.environ.get("GRAPHMILL", "graphmill")
        subprocess.run([program, "run", folder / "job.toml"], check=True)

        # With one part DistDGL needs no servers. With more, start this script from DGL's launcher.
        dgl.distributed.initialize("")
        graph = dgl.distributed.DistGraph("graph", part_config=f"{folder}/partitions/graph.json")
        print(f"accuracy with neighbours: {accuracy(graph, 10):.3f}")
        print(f"accuracy without them: {accuracy(graph, 0):.3f}")


if __name__ == "__main__":
    main()
