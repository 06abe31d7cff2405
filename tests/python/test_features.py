"""Features that pyarrow and NumPy write keep their types and their values."""

import json
import os
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 5000
IDS = np.random.default_rng(1).permutation(ROWS)
KEPT = ["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
STORED = {"bool": "uint8", "uint16": "int32", "uint32": "int64", "uint64": "int64"}


def values(dtype, *shape):
    return (np.random.default_rng(2).integers(0, 400, (ROWS, *shape)) / 4).astype(dtype)


def build(folder, table):
    np.savetxt(folder / "edges.txt", np.c_[IDS, np.roll(IDS, 1)], "%d")
    (folder / "job.toml").write_text(f"input.paths = ['edges.txt']\n[[nodes]]\n{table}")
    command = ["run", "job.toml", "-o", "out", "--parts", "3", "--workers", "3"]
    return subprocess.run(
        [os.environ["GRAPHMILL"], *command], cwd=folder, capture_output=True, text=True, check=False
    )


def assert_stored(folder, name, expected):
    parts = sorted(folder.glob(f"out/part-*/node.{name}.npy"))
    stored = np.concatenate([np.load(part) for part in parts])
    assert stored.dtype == STORED.get(expected.dtype.name, expected.dtype.name)
    assert np.array_equal(stored[IDS], expected)


@pytest.mark.parametrize("dtype", [*KEPT, *STORED])
def test_parquet_scalars_and_lists(tmp_path, dtype):
    scalars, vectors = values(dtype), values(dtype, 7)
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(vectors.ravel()), 7)
    lists = pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, 7), pa.array(vectors.ravel()))
    table = pa.table({"a": scalars, "node_id": IDS, "fixed": fixed, "list": lists})
    pq.write_table(table, tmp_path / "nodes.parquet", row_group_size=1300, data_page_size=2000)
    assert build(tmp_path, "paths = ['nodes.parquet']").stderr == ""
    for name, expected in (("a", scalars), ("fixed", vectors), ("list", vectors)):
        assert_stored(tmp_path, name, expected)


@pytest.mark.parametrize(
    "array",
    [
        *(values(dtype, 3) for dtype in [*KEPT, *STORED, ">f4", ">i2"]),
        values("float32"),
        values("float16", 2, 3),
        np.asfortranarray(values("float32", 5)),
    ],
)
def test_arrays_beside_a_list_of_ids(tmp_path, array):
    np.save(tmp_path / "ids.npy", IDS)
    np.save(tmp_path / "x0.npy", array[:1234].copy("K"))
    np.save(tmp_path / "x1.npy", array[1234:].copy("K"))
    table = "paths = ['ids.npy']\nfeatures = [{ name = 'x', files = ['x?.npy'] }]"
    assert build(tmp_path, table).stderr == ""
    assert_stored(tmp_path, "x", array)


def test_labels_become_classes_and_floats_narrow_on_request(tmp_path):
    colours = pa.array([["red", "blue", None][id % 3] for id in IDS]).dictionary_encode()
    columns = {"id": IDS, "colour": colours, "a": values("float64"), "b": values("int32")}
    pq.write_table(pa.table(columns), tmp_path / "nodes.parquet")
    features = "['colour', { name = 'x', columns = ['a', 'b'], dtype = 'f16' }]"
    assert build(tmp_path, f"paths = ['nodes.parquet']\nfeatures = {features}").stderr == ""
    assert_stored(tmp_path, "colour", 1 - IDS % 3)
    assert_stored(tmp_path, "x", np.c_[columns["a"], columns["b"]].astype("float16"))
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["features"][0]["classes"] == ["blue", "red"]


@pytest.mark.parametrize(
    ("last", "words"),
    [([1.0], "a list of 2"), (None, "is null"), ([1.0, None], "fits f64")],
)
def test_a_ragged_or_null_vector_is_named(tmp_path, last, words):
    table = pa.table({"id": IDS, "x": [[1.0, 2.0]] * (ROWS - 1) + [last]})
    pq.write_table(table, tmp_path / "nodes.parquet")
    done = build(tmp_path, "paths = ['nodes.parquet']")
    assert done.returncode == 1
    assert f"row {ROWS}: column 2 (x)" in done.stderr and words in done.stderr


def test_an_array_of_another_length_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", values("float32")[1:])
    done = build(tmp_path, f"count = {ROWS}\nfeatures = [{{ name = 'x', files = ['x.npy'] }}]")
    assert done.returncode == 1 and f"{ROWS - 1} rows of features" in done.stderr
