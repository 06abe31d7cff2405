"""A typed, timed link predictor: at which shop will a user pay next?

    scripts/with-pyg python examples/next_purchase.py

Each user has a taste, which no feature shows, and mostly pays at shops of that kind. So the model
must read it from the user's earlier payments. It trains on the first 80% of the time, and must then
score a real payment above a shop that the user never visits in 85% of the rest; chance gives 50%.
"""

import tempfile
from pathlib import Path
from typing import Any

import graphmill
import numpy as np
import pandas as pd
import torch
from graphmill.pyg import LinkNeighborLoader
from torch_geometric.nn import SAGEConv

USERS, SHOPS, KINDS, PAYMENTS, WIDTH = 600, 800, 8, 16_000, 32
PAYS, PAID_BY = ("user", "pays", "shop"), ("shop", "rev_pays", "user")


def tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)
    user, shop = rng.integers(0, USERS, PAYMENTS), rng.integers(0, SHOPS, PAYMENTS)
    shop = np.where(rng.random(PAYMENTS) < 0.95, shop - shop % KINDS + user % KINDS, shop)
    when = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.random(PAYMENTS) * 90, "D")
    names = np.char.add("shop-", np.arange(SHOPS).astype(str))
    payments = pd.DataFrame({"src": user, "dst": names[shop], "ts": when})
    return payments, pd.DataFrame({"id": names, "kind": np.arange(SHOPS) % KINDS})


def main(folder: Path) -> float:
    torch.manual_seed(0)
    payments, shops = tables()
    graph = graphmill.build(
        {PAYS: payments},
        folder / "payments",
        features=["ts"],
        nodes={"shop": shops},
        masks={"edges": "pays", "time": "ts", "train": 0.8, "test": 0.2},
        undirected=True,
        duplicates="keep",
    )
    kinds, history = torch.nn.Embedding(KINDS, WIDTH), SAGEConv(WIDTH, WIDTH, root_weight=False)
    optimizer = torch.optim.Adam([*kinds.parameters(), *history.parameters()], lr=0.02)

    def loader(mask: str) -> LinkNeighborLoader:
        fanouts = {PAID_BY: [10], PAYS: [0]}
        return LinkNeighborLoader(
            graph,
            fanouts,
            (PAYS, mask),
            true_negatives=True,
            batch_size=512,
            shuffle=True,
            time_attr="ts",
            temporal_strategy="last",
            neg_sampling="triplet",
        )

    def margins(batch: Any) -> Any:
        """By how much each real payment's shop outscores another."""
        user, shop = batch["user"], batch["shop"]
        of_shops = kinds(shop.kind)
        size = (shop.num_nodes, user.num_nodes)
        tastes = history((of_shops, None), batch[PAID_BY].edge_index, size)[user.src_index]
        return (tastes * (of_shops[shop.dst_pos_index] - of_shops[shop.dst_neg_index])).sum(1)

    training = loader("train_mask")
    for _ in range(3):
        for batch in training:
            optimizer.zero_grad()
            torch.nn.functional.softplus(-margins(batch)).mean().backward()
            optimizer.step()
    tested = torch.cat([margins(batch).detach() for batch in loader("test_mask")])
    return float((tested.sign() + 1).mean() / 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        share = main(Path(scratch))
    print(f"real payments ranked first: {share:.3f}")
    raise SystemExit(share < 0.85)
