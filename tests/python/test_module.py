"""The Python module reads what the program wrote. It is the installed one, if there is one."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "python"))
import graphmill

FIXTURES = sorted(path.parent for path in ROOT.glob("tests/fixtures/*/manifest.json"))


def run(*arguments):
    command = [os.environ["GRAPHMILL"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def dumped(folder):
    return list(csv.DictReader(io.StringIO(run("dump", folder))))


def built(folder, text, *flags):
    (folder / "edges.csv").write_text(text)
    run("build", folder / "edges.csv", "-o", folder / "out", *flags)
    return graphmill.load(folder / "out")


@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_every_released_format(folder):
    graph, rows = graphmill.load(folder), dumped(folder)
    sources, targets = graph.edges()
    assert list(map(str, graph.ids(sources))) == [row["src"] for row in rows]
    assert list(map(str, graph.ids(targets))) == [row["dst"] for row in rows]
    for edge_type in graph.edge_types or [None]:
        src_type = edge_type and edge_type[0]
        sources, _ = graph.edges(edge_type)
        assert len(sources) and np.array_equal(graph.numbers(graph.ids(sources), src_type), sources)


@pytest.mark.parametrize("layout", ["csr", "coo", "csc"])
def test_scipy_from_any_layout(tmp_path, layout):
    text = "src,dst,weight\nb,a,2\na,c,0.5\nb,a,1\nc,c,4\n"
    flags = ["--layout", layout, "--parts", 2, "--partition", "hash", "--duplicates", "keep"]
    graph = built(tmp_path, text, *flags)
    order = graph.numbers(["a", "b", "c"])
    assert {id for part in graph.parts for id in part.ids} == {"a", "b", "c"}
    assert graph.to_scipy().toarray()[order][:, order].tolist() == [
        [0, 0, 0.5],
        [3, 0, 0],
        [0, 0, 4],
    ]


def test_parts_are_memory_maps(tmp_path):
    graph = built(tmp_path, "5,7\n7,9\n5,9\n")
    [part] = graph.parts
    assert isinstance(part.indices, np.memmap) and part.weights is None
    assert graph.ids(part.indices[part.indptr[0] : part.indptr[1]]).tolist() == [7, 9]
    assert graph.to_scipy().sum() == 3 and part.ids[0] == 5


def test_ids_match_by_their_text(tmp_path):
    graph = built(tmp_path, f"5,{2**64 - 1}\n")
    assert (
        graph.numbers([2**64 - 1, np.int8(5)]).tolist()
        == graph.numbers([2**64 - 1, "5"]).tolist()
        == [1, 0]
    )
    assert graph.numbers([]).size == graph.ids([]).size == 0
    for absent in (-1, 6, "05"):
        with pytest.raises(KeyError, match=str(absent)):
            graph.numbers([5, absent])


def test_features_and_tables_of_a_typed_graph(tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    with (tmp_path / "jobs/shop.toml").open("a") as job:
        job.write("[[step]]\nop = 'degrees'\n")
    run("run", tmp_path / "jobs/shop.toml", "--partition", "hash")
    graph, buys = graphmill.load(tmp_path / "out/shop"), ("user", "buys", "item")
    users = graph.ids(np.sort(graph.numbers(["ada", "bram", "cleo", "dov", "eve", "finn"], "user")))
    assert dict(zip(users, graph.node_feature("taste", "user")[:, 1], strict=True))["dov"] == 1
    bought = zip(*map(graph.ids, graph.edges(buys)), graph.edge_feature("price", buys), strict=True)
    assert {item: price for user, item, price in bought if user == "dov"} == {"vase": 15}
    assert graph.table("degrees")["in_degree"].to_numpy().sum() == graph.num_edges
    with pytest.raises(ValueError, match="item"):
        graph.numbers(["ada"])
    with pytest.raises(KeyError, match="taste"):
        graph.node_feature("flavour", "user")


def test_what_is_no_graph_of_this_release_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a graphmill output"):
        graphmill.load(tmp_path)
    (tmp_path / "manifest.json").write_text("{")
    with pytest.raises(ValueError, match="manifest.json is damaged"):
        graphmill.load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": "graphmill", "version": 3}))
    with pytest.raises(ValueError, match="version 3: upgrade"):
        graphmill.load(tmp_path)


def test_slips_raise_and_give_no_wrong_answer(tmp_path):
    graph = built(tmp_path, "src,dst\n5,6\n6,7\n")
    with pytest.raises(TypeError, match="bool"):
        graph.ids(np.array([True, False, True]))
    assert graph.ids([]).size == 0
    with pytest.raises(IndexError, match="below 3, not -1"):
        graph.ids([0, -1])
    built(tmp_path, "src,dst\n5,6\n", "--overwrite")
    with pytest.raises(ValueError, match="changed since"):
        graph.edges()
