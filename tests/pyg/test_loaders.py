"""The loaders' batches, held to the whole graph in memory. No pyg-lib is needed."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import chisquare

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "python"))
import graphmill
from graphmill.pyg import FeatureStore, GraphStore, LinkNeighborLoader, NeighborLoader

BUYS, KNOWS = ("user", "buys", "item"), ("user", "knows", "user")


def shop_tables(rng, users, items):
    def edges(targets, count):
        columns = {"src": rng.integers(0, users, count), "dst": rng.integers(0, targets, count)}
        return pd.DataFrame(
            columns | {"weight": rng.random(count), "t": rng.integers(-50, 50, count)}
        )

    return {BUYS: edges(items, 900), KNOWS: edges(users, 300)}


@pytest.fixture(scope="module", params=["csr", "csc"])
def shop(request, tmp_path_factory):
    """Typed and updated, so that no number of a node or an edge is where a plain graph has it."""
    rng, folder = np.random.default_rng(3), tmp_path_factory.mktemp("shop") / "graph"
    users = pd.DataFrame({"id": np.arange(90), "x": list(rng.random((90, 4), np.float32))})
    items = pd.DataFrame({"id": np.arange(70), "born": rng.integers(-50, 50, 70)})
    keys = {"features": ["t"], "undirected": True, "duplicates": "keep", "layout": [request.param]}
    keys |= {"masks": {"edges": "buys", "train": 0.7, "test": 0.3}, "parts": 3, "partition": "hash"}
    nodes = {"user": users[:60], "item": items[:50]}
    graphmill.build(shop_tables(rng, 60, 50), folder, nodes=nodes, **keys)
    nodes = {"user": users[60:], "item": items[50:]}
    return graphmill.update(folder, add=shop_tables(rng, 90, 70), nodes=nodes)


def require_part_of(whole, batch):
    for key in whole.node_types:
        for name in set(whole[key].keys()) - {"num_nodes"}:
            assert torch.equal(batch[key][name], whole[key][name][batch[key].n_id])
    for key in whole.edge_types:
        edges, (src, dst) = batch[key], batch[key].edge_index
        ends = torch.stack([batch[key[0]].n_id[src], batch[key[2]].n_id[dst]])
        assert torch.equal(ends, whole[key].edge_index[:, edges.e_id])
        for name in set(whole[key].keys()) - {"edge_index"}:
            assert torch.equal(edges[name], whole[key][name][edges.e_id])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"disjoint": True},
        {"weight_attr": "edge_weight"},
        {"edge_mask": "train_mask"},
        {"time_attr": "t"},
        {"time_attr": "t", "temporal_strategy": "last"},
        {"time_attr": "born", "weight_attr": "weight"},
    ],
)
def test_each_node_draws_its_fanout_of_what_it_may_see(shop, options):
    whole, time = shop.to_pyg(), options.get("time_attr")
    fanouts = {key: [2 + at, 40 - at] for at, key in enumerate(shop.edge_types)}
    when = torch.arange(90) - 45 if time else None
    for batch in NeighborLoader(
        shop, fanouts, "user", when, batch_size=32, shuffle=True, **options
    ):
        require_part_of(whole, batch)
        assert torch.equal(batch["user"].n_id[: batch["user"].batch_size], batch["user"].input_id)
        for key in shop.edge_types:
            all_edges, edges, targets = whole[key], batch[key], batch[key[2]]
            hops = np.repeat(range(3), targets.num_sampled_nodes)
            assert np.array_equal(
                hops[edges.edge_index[1]], np.repeat([0, 1], edges.num_sampled_edges)
            )
            times = torch.full((all_edges.num_edges,), -99)
            if time in all_edges:
                times = all_edges[time]
            elif time in whole[key[0]]:
                times = whole[key[0]][time][all_edges.edge_index[0]]
            for place in np.flatnonzero(hops < 2)[::5]:
                seen = all_edges.edge_index[1] == targets.n_id[place]
                seen &= times <= (batch["user"].seed_time[targets.batch[place]] if time else 0)
                seen &= all_edges.get(options.get("edge_mask"), True)
                drawn = edges.e_id[edges.edge_index[1] == place]
                assert seen[drawn].all()
                assert (
                    len(drawn.unique()) == len(drawn) == min(seen.sum(), fanouts[key][hops[place]])
                )
                if "temporal_strategy" in options and len(drawn):
                    assert (times[seen] > times[drawn].min()).sum() < len(drawn)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("weights", "fanout"), [(None, 3), (None, 40), ("weight", 2)])
def test_draws_have_the_right_chances(replace, weights, fanout, tmp_path):
    weight = np.arange(60.0) ** 2 if weights else np.ones(60)
    star = pd.DataFrame({"src": np.arange(1, 61), "dst": 0, "weight": weight})
    graph = graphmill.build(star, tmp_path / "star")
    options = {"replace": replace, "weight_attr": weights, "batch_size": 20_000, "seed": 1}
    [batch] = NeighborLoader(graph, [fanout], torch.zeros(20_000, dtype=int), **options)
    picks, share = batch.e_id.view(-1, fanout).numpy(), weight / weight.sum()
    assert replace != all(len(set(row)) == fanout for row in picks)
    if weights and not replace:  # Drawn first, or after another.
        share = share * (1 + (share / (1 - share)).sum() - share / (1 - share)) / 2
    counts = np.bincount(picks.ravel(), minlength=60)
    assert not counts[share == 0].any()
    assert chisquare(counts[share > 0], share[share > 0] * picks.size).pvalue > 1e-4


def test_batches_follow_from_the_seed_alone_and_ranks_share_them_out(shop):
    def epochs(**options):
        loader = NeighborLoader(shop, [3], "user", batch_size=11, shuffle=True, seed=4, **options)
        return [[batch[KNOWS].e_id.tolist() for batch in loader] for _ in range(2)]

    first, second = epochs()
    assert first != second
    spawned = {"multiprocessing_context": "spawn", "persistent_workers": True}
    for options in {"threads": 2}, {"num_workers": 2}, {"num_workers": 1} | spawned:
        assert epochs(**options) == [first, second]
    ranks = [
        NeighborLoader(shop, [], "user", batch_size=7, shuffle=True, rank=at, world_size=4)
        for at in range(4)
    ]
    seeds = [[batch["user"].n_id.tolist() for batch in loader] for loader in ranks]
    assert {len(it) for it in seeds} == {len(ranks[0])} == {4}
    assert sorted(node for own in seeds for batch in own for node in batch) == list(range(90))


@pytest.mark.parametrize("key", [BUYS, KNOWS])
@pytest.mark.parametrize("disjoint", [False, True])
def test_links_to_predict_are_hidden_and_negatives_are_no_edges(shop, key, disjoint):
    whole = shop.to_pyg()
    pairs = whole[key].edge_index
    real = set(map(tuple, pairs.T.tolist()))
    options = {"batch_size": 64, "true_negatives": True, "hide_targets": True, "disjoint": disjoint}
    for batch in LinkNeighborLoader(shop, [4, 2], (key, pairs), neg_sampling_ratio=1.5, **options):
        require_part_of(whole, batch)
        src, dst = batch[key].edge_label_index
        asked = torch.stack([batch[key[0]].n_id[src], batch[key[2]].n_id[dst]])
        targets = pairs[:, batch[key].input_id]
        assert torch.equal(asked[:, batch[key].edge_label == 1], targets)
        assert [tuple(it) in real for it in asked.T.tolist()] == batch[
            key
        ].edge_label.bool().tolist()
        back = key if key == KNOWS else ("item", "rev_buys", "user")
        drawn = torch.cat(
            [pairs[:, batch[key].e_id], whole[back].edge_index[:, batch[back].e_id].flip(0)], 1
        )
        assert not set(map(tuple, drawn.T.tolist())) & set(map(tuple, targets.T.tolist()))


def test_the_edges_of_a_mask_see_only_their_past(shop):
    whole = shop.to_pyg()[BUYS]
    options = {"time_attr": "t", "neg_sampling": {"mode": "triplet", "amount": 3}, "batch_size": 50}
    seen = Counter()
    for batch in LinkNeighborLoader(shop, [-1], (BUYS, "test_mask"), **options):
        users, items = batch["user"], batch["item"]
        assert items.dst_neg_index.shape == (len(users.src_index), 3)
        assert (users.batch[users.src_index] == items.batch[items.dst_neg_index].T).all()
        assert (batch[BUYS].t <= users.seed_time[items.batch[batch[BUYS].edge_index[1]]]).all()
        ends = users.n_id[users.src_index], items.n_id[items.dst_pos_index], users.seed_time + 1
        seen.update(map(tuple, torch.stack(ends).T.tolist()))
    wanted = torch.cat([whole.edge_index, whole.t[None]])[:, whole.test_mask]
    assert seen == Counter(map(tuple, wanted.T.tolist()))


def test_induced_and_bidirectional_subgraphs(shop):
    whole = shop.to_pyg()
    batch = next(iter(NeighborLoader(shop, [2], "user", subgraph_type="induced", batch_size=9)))
    require_part_of(whole, batch)
    inside = torch.isin(whole[KNOWS].edge_index, batch["user"].n_id).all(0)
    assert sorted(batch[KNOWS].e_id.tolist()) == inside.nonzero().ravel().tolist()
    batch = next(
        iter(NeighborLoader(shop, [2], "user", subgraph_type="bidirectional", batch_size=9))
    )
    assert batch[BUYS].num_edges > 0 and batch.is_undirected()


def test_stores(shop):
    whole, features, edges = shop.to_pyg(), FeatureStore(shop), GraphStore(shop)
    rows = features.get_tensor("user", "x", index=torch.tensor([70, 3]))
    assert torch.equal(rows, whole["user"].x[[70, 3]])
    assert features.get_tensor_size("user", "x") == (90, 4)
    assert torch.equal(edges.csc()[0][BUYS].sort()[0], whole[BUYS].edge_index[0].sort()[0])
    assert len(NeighborLoader((features, edges), [1], "item", batch_size=10)) == 7


def test_an_index_is_built_once_for_a_generation_and_outside_the_graph(tmp_path):
    edges = pd.DataFrame({"src": [1, 2], "dst": [2, 3]})
    graph = graphmill.build(edges, tmp_path / "g")
    files = set(graph.folder.rglob("*"))
    stamps = []
    for opened in graph, graphmill.load(graph.folder):
        old = NeighborLoader(opened, [-1], batch_size=9)
        stamps.append([(it, it.stat().st_ino) for it in (tmp_path / "g.index").iterdir()])
    assert stamps[0] == stamps[1] and set(graph.folder.rglob("*")) == files
    new = NeighborLoader(graphmill.update(graph, add=edges + 1), [-1], batch_size=9)
    assert [next(iter(loader)).num_edges for loader in (old, new)] == [2, 3]
    assert len(list((tmp_path / "g.index").iterdir())) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"input_nodes": ("user", [90])}, "below 90"),
        ({"input_nodes": ("user", "nope")}, "no feature"),
        ({"input_nodes": None}, "node type"),
        ({"time_attr": "t"}, "input_time"),
        ({"time_attr": "x"}, "vectors"),
        ({"features": ["nope"]}, "nope"),
        ({"num_neighbors": {BUYS: [1]}}, "lacks"),
        ({"temporal_strategy": "last"}, "no times"),
    ],
)
def test_a_mistake_is_named(shop, options, words):
    with pytest.raises((ValueError, LookupError, graphmill.Error), match=words):
        list(NeighborLoader(shop, **{"num_neighbors": [1], "input_nodes": "user"} | options))


@pytest.mark.parametrize("name", ["node_classes", "next_purchase"])
def test_an_example_reaches_its_accuracy(name, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(graphmill.__file__).parent.parent))
    subprocess.run([sys.executable, ROOT / f"examples/{name}.py"], check=True, timeout=300)


def test_a_pairs_past_stays_and_its_present_is_hidden_whatever_the_batch(tmp_path):
    edges = pd.DataFrame({"src": 0, "dst": 1, "t": [1, 2, 3, 4]})
    graph = graphmill.build(edges, tmp_path / "g", features="t", duplicates="keep")
    listed = {
        "edge_label_index": graph.edge_index(),
        "edge_label_time": edges.t,
        "hide_targets": True,
    }
    for options in {}, {"edge_label_time": "t"}, {"hide_targets": True}, listed:
        [batch] = LinkNeighborLoader(graph, [-1], time_attr="t", batch_size=4, **options)
        seen = zip(batch.batch[batch.edge_index[1]].tolist(), batch.t.tolist(), strict=True)
        assert sorted(seen) == [(root, t) for root in range(4) for t in range(1, root + 1)]
    with pytest.raises(ValueError, match="plain integers"):
        NeighborLoader(graph, [1], [0], pd.to_datetime(["2026-01-01"]), time_attr="t")


def test_reverses_of_the_users_own_get_a_warning_and_can_be_hidden(tmp_path):
    edges = pd.DataFrame({"src": [0] * 299 + [1], "dst": range(300)})
    back = ("item", "bought_by", "user")
    tables = {BUYS: edges, back: edges.rename(columns={"src": "dst", "dst": "src"})}
    graph = graphmill.build(tables, tmp_path / "g", masks={"edges": "buys", "train": 0.5})
    with pytest.warns(UserWarning, match="has no train_mask"):
        NeighborLoader(graph, [1], "user", edge_mask="train_mask")
    with pytest.warns(UserWarning, match="hide_targets="):
        LinkNeighborLoader(graph, [1], BUYS, hide_targets=True)
    options = {"hide_targets": [back], "neg_sampling": "triplet", "true_negatives": True}
    [batch] = LinkNeighborLoader(graph, [-1], BUYS, batch_size=300, **options)
    assert batch.num_edges == 0
    assert set(batch["item"].n_id[batch["item"].dst_neg_index[:299]].tolist()) == {299}
