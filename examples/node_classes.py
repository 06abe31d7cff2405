"""From two data frames to a trained GraphSAGE, and back to a table of ids.

    scripts/with-pyg python examples/node_classes.py

The graph has planted topics: most links stay within one, and a page's own words are only a noisy
hint of it. By its words alone, a page is classed rightly about half of the time; the model must
reach 90%, which it can only if edges, features and labels all line up.
"""

import tempfile
from pathlib import Path

import graphmill
import numpy as np
import pandas as pd
import torch
from graphmill.pyg import NeighborLoader
from torch_geometric.nn import GraphSAGE

PAGES, LINKS, WIDTH = 4_000, 30_000, 16
TOPICS = np.array(["art", "law", "maths", "sport"])


def tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)
    names = np.char.add("page-", rng.permutation(PAGES).astype(str))
    topics = np.arange(PAGES) % len(TOPICS)
    src, dst = rng.integers(0, PAGES, (2, LINKS))
    dst = np.where(rng.random(LINKS) < 0.8, dst - topics[dst] + topics[src], dst)
    words = rng.normal(size=(PAGES, WIDTH)) + np.eye(WIDTH)[topics]
    pages = pd.DataFrame({"id": names, "x": list(words.astype("f4")), "y": TOPICS[topics]})
    return pd.DataFrame({"src": names[src], "dst": names[dst]}), pages


def main(folder: Path) -> float:
    torch.manual_seed(0)
    links, pages = tables()
    masks = {"train": 0.5, "test": 0.5}
    graph = graphmill.build(links, folder / "web", nodes=pages, masks=masks, undirected=True)

    model = GraphSAGE(WIDTH, 32, num_layers=2, out_channels=len(TOPICS))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = NeighborLoader(graph, [10, 5], "train_mask", batch_size=256, shuffle=True)
    for _ in range(5):
        for batch in loader:
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            loss = torch.nn.functional.cross_entropy(scores, batch.y[: batch.batch_size])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    predicted = []
    for batch in NeighborLoader(graph, [-1, -1], "test_mask", batch_size=1024):
        classes = model(batch.x, batch.edge_index)[: batch.batch_size].argmax(1)
        seeds = batch.n_id[: batch.batch_size]
        predicted.append(graph.nodes().to_pandas(seeds, topic=TOPICS[classes.numpy()]))
    both = pd.concat(predicted).merge(pages, on="id")
    return float((both["topic"] == both["y"]).mean())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        accuracy = main(Path(scratch))
    print(f"test accuracy {accuracy:.3f}")
    raise SystemExit(accuracy < 0.9)
