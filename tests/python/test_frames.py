"""Jobs from Python: data frames, keywords, look-ups in the user's own ids, and the command."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "python"))
import graphmill
from graphmill.__main__ import program

PAYS = ("user", "pays", "shop")
RNG = np.random.default_rng(1)
PAYMENTS = pd.DataFrame(
    {
        "src": RNG.integers(5, 60, 900),
        "dst": np.char.add("s", RNG.integers(0, 30, 900).astype(str)),
        "weight": RNG.random(900),
        "ts": pd.to_datetime(RNG.integers(0, 10**6, 900), unit="s", utc=True).as_unit("us"),
        "how": RNG.choice(["card", "cash"], 900),
    }
)
USERS = pd.DataFrame({"id": np.arange(60), "x": list(RNG.random((60, 3), np.float32))})


def arrays(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("part-*/*")}


def payments(folder, edges=PAYMENTS, users=USERS, **keys):
    keys = {"features": ["ts", "how"], "duplicates": "keep", "parts": 3} | keys
    return graphmill.build({PAYS: edges}, folder, nodes={"user": users}, **keys)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        lambda frame: pa.table(frame).to_reader(7),
        lambda frame: duckdb.connect().from_arrow(pa.table(frame)),
        lambda frame: frame.set_index(frame.columns[0]),
    ],
)
def test_a_frame_gives_the_bytes_of_its_file(convert, tmp_path):
    PAYMENTS.to_parquet(tmp_path / "edges.parquet")
    USERS.to_parquet(tmp_path / "users.parquet")
    keys = {"where": "weight > 0.2", "partition": "hash", "src": "src", "dst": "dst"}
    files = tmp_path / "edges.parquet", tmp_path / "users.parquet"
    payments(tmp_path / "file", *files, processes=2, **keys)
    payments(tmp_path / "frame", convert(PAYMENTS), convert(USERS), workers=3, **keys)
    assert arrays(tmp_path / "frame") == arrays(tmp_path / "file") != {}


@pytest.mark.parametrize("layout", [["csr"], ["csc"], ["coo", "csc"]])
def test_answers_come_in_the_users_own_ids_also_after_an_update(layout, tmp_path):
    old, new = PAYMENTS[PAYMENTS.src < 40], PAYMENTS[PAYMENTS.src >= 40]
    payments(tmp_path / "g", old, USERS[:40], layout=layout, partition="hash")
    graph = graphmill.update(tmp_path / "g", add=new, nodes={"user": USERS[40:]})
    graph = pickle.loads(pickle.dumps(graph))
    assert sorted(graph.neighbours(44, "user")) == sorted(PAYMENTS.dst[PAYMENTS.src == 44])
    payers = graph.neighbours("s3", "shop", "in")
    assert sorted(payers.tolist()) == sorted(PAYMENTS.src[PAYMENTS.dst == "s3"])
    assert not len(graph.neighbours(44, "user", "in"))
    with pytest.raises(KeyError):
        graph.neighbours(99, "user")

    edges = graph.to_pandas().astype({"how": str}).sort_values("weight", ignore_index=True)
    pd.testing.assert_frame_equal(edges, PAYMENTS.sort_values("weight", ignore_index=True))
    users = graph.nodes("user")
    table = users.to_pandas().sort_values("id")
    assert np.array_equal(np.stack(table.x), np.stack(USERS.x))
    scored = users.to_pandas(users.numbers([50, 7]), score=[0.5, 0.25])
    assert scored.values.tolist() == [[50, 0.5], [7, 0.25]]


def test_a_job_may_be_a_dict_or_a_file_and_its_steps_take_frames(tmp_path):
    edges = pd.DataFrame({"src": [1, 2, 3], "dst": [2, 3, 1]})
    step = {"op": "subgraph", "nodes": pd.DataFrame({"id": [1, 2]})}
    graph = graphmill.run({"input": {"paths": edges}, "step": [step]}, tmp_path / "g")
    assert graph.to_pandas().values.tolist() == [[1, 2]]
    assert graphmill.run(ROOT / "jobs/roads.toml", tmp_path / "g", overwrite=True).num_edges > 1
    with pytest.raises(ValueError, match="has changed"):
        graph.neighbours(2, direction="in")

    graph = graphmill.build(edges, tmp_path / "h")
    graph = graphmill.update(graph, remove=edges[:1], remove_nodes={"ids": [3]}, key="k")
    assert (graph.num_edges, graph.nodes().to_pandas().id.tolist()) == (0, [1, 2])
    with pytest.warns(UserWarning, match="already holds"):
        graphmill.update(graph, add=edges, key="k")
    assert pd.read_parquet(graphmill.export(graph, tmp_path / "e.parquet", "parquet")).empty


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"src": "nope"}, "nope"),
        ({"partz": 2}, "did you mean `parts`"),
        ({"parts": "two"}, 'parts = "two"'),
        ({"nodes": pd.DataFrame({"a": [1], "b": [2]})}, "`id"),
        ({"nodes": {"paths": pd.DataFrame([[1, 2]]), "id": 1}}, "named by numbers"),
        ({"processes": 2}, "one process"),
        ({"memory": "1MiB"}, "MiB"),
        ({"step": {"op": "degres"}}, "degrees"),
        ({"nodes": pa.chunked_array([[1]])}, "as a table"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(keys, words, tmp_path):
    with pytest.raises(graphmill.Error, match=words):
        graphmill.build(PAYMENTS, tmp_path / "g", **keys)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_stops_a_job_that_other_threads_run_beside(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    stopped = threading.Event()

    def feed():
        with open(tmp_path / "pipe", "w"):
            os.kill(os.getpid(), signal.SIGINT)
            stopped.wait(60)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=feed).start()
    with pytest.raises(KeyboardInterrupt):
        graphmill.build(tmp_path / "pipe", tmp_path / "g")
    stopped.set()
    signal.signal(signal.SIGINT, before)
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


def test_the_package_has_the_command_which_imports_no_more(tmp_path):
    (tmp_path / "e.csv").write_text("a,b\n")
    command = [*program(), "build", "e.csv", "-o", "g"]
    done = subprocess.run(
        [*command, "--processes", "2"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"2 nodes and 1 edge" in done.stdout
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).returncode == 1
