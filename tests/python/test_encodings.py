"""Encodings give what scikit-learn's do, and merged features what DuckDB's aggregates do."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import impute, pipeline, preprocessing
from warehouse import manifest, run, stored_bytes, table, write

USERS = 2500
TAGS = ["a", "b b", "c", "d"]


def users(seed, countries):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "id": np.arange(USERS),
            "age": pa.array(rng.integers(18, 90, USERS), mask=rng.random(USERS) < 0.1),
            "income": rng.lognormal(10, 2, USERS),
            "taste": list(rng.normal(5, 3, (USERS, 3)).astype(np.float32)),
            "country": rng.choice(countries, USERS),
            "level": rng.integers(1, 13, USERS),
            "tags": [list(rng.choice(TAGS, rng.integers(0, 4))) for _ in range(USERS)],
            "set": np.random.default_rng(0).choice(["train", "test"], USERS),
        }
    )


def filled(transformer, **rule):
    return pipeline.make_pipeline(impute.SimpleImputer(**rule), transformer)


def hot():
    return preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)


BINS = {"encode": "ordinal", "quantile_method": "linear"}
ENCODINGS = {
    "standard": ("age", {"missing": "mean"}, filled(preprocessing.StandardScaler())),
    "min-max": (
        "age",
        {"missing": 10},
        filled(preprocessing.MinMaxScaler(), strategy="constant", fill_value=10),
    ),
    "log": ("income", {}, preprocessing.FunctionTransformer(np.log1p)),
    "quantile": ("income", {}, preprocessing.QuantileTransformer()),
    "buckets": ("income", {"buckets": 7}, preprocessing.KBinsDiscretizer(7, **BINS)),
    "one-hot": ("country", {}, hot()),
    "standard-2": ("taste", {}, preprocessing.StandardScaler()),
    "standard-3": ("age", {"missing": "nan"}, preprocessing.StandardScaler()),
    "one-hot-2": ("level", {}, hot()),
}
FEATURES = [
    {"name": name, "columns": [column], "transform": name.rstrip("-23")} | keys
    for name, (column, keys, _) in ENCODINGS.items()
] + [{"name": "tags", "transform": "multi-hot"}, {"name": "x", "join": ["log", "one-hot", "tags"]}]


def matrix(column):
    values = [np.nan if value is None else value for value in column.to_pylist()]
    return np.array(values).reshape(len(column), -1)


def assert_encoded(folder, graph, rows, fitted_on):
    stored = table(folder, graph, "nodes").sort_by("id")
    train = matrix(fitted_on["set"]).ravel() == "train"
    for name, (column, _, peer) in ENCODINGS.items():
        expected = peer.fit(matrix(fitted_on[column])[train]).transform(matrix(rows[column]))
        np.testing.assert_allclose(matrix(stored[name]), expected, 1e-5, 1e-5, err_msg=name)
    tags = [[tag in own for tag in TAGS] for own in rows["tags"].to_pylist()]
    assert np.array_equal(matrix(stored["tags"]), tags)
    joined = np.hstack([matrix(stored[name]) for name in ("log", "one-hot", "tags")])
    assert np.array_equal(matrix(stored["x"]), joined)


def test_encodings_are_fitted_once_and_applied_again(tmp_path):
    first, second = users(1, ["DE", "FR", "NZ"]), users(2, ["DE", "NZ", "XX"])
    pq.write_table(first, tmp_path / "first.parquet")
    pq.write_table(second, tmp_path / "second.parquet")
    (tmp_path / "edges.csv").write_text("src,dst\n1,2\n")

    def job(name, **keys):
        nodes = [{"paths": [f"{name}.parquet"], "split": "set", "features": FEATURES}]
        return write(tmp_path, "job.toml", input={"paths": ["edges.csv"]}, nodes=nodes, **keys)

    run(tmp_path, "run", job("first"), "-o", "g", "--parts", 3, "--workers", 1)
    assert_encoded(tmp_path, "g", first, first)
    run(tmp_path, "run", job("first"), "-o", "many", "--parts", 3, "--processes", 2, "--workers", 2)
    assert stored_bytes(tmp_path / "g") == stored_bytes(tmp_path / "many")
    run(tmp_path, "run", job("first"), "-o", "hashed", "--parts", 2, "--partition", "hash")
    assert manifest(tmp_path, "hashed")["features"] == manifest(tmp_path, "g")["features"]

    run(tmp_path, "run", job("second", fitted_from="g"), "-o", "scored")
    assert_encoded(tmp_path, "scored", second, first)
    run(tmp_path, "update", "g", "--node-table", "second.parquet", "--stored", "replace")
    assert_encoded(tmp_path, "g", second, first)
    run(tmp_path, "verify", "g")


@pytest.mark.parametrize("undirected", [False, True])
def test_merged_features_through_a_build_and_an_update(tmp_path, undirected):
    rng, count = np.random.default_rng(3), 6000
    rows = pa.table(
        {
            "src": rng.integers(0, 60, count),
            "dst": rng.integers(0, 60, count),
            "txn": np.arange(count),
            "amount": pa.array(rng.integers(0, 1000, count), mask=rng.random(count) < 0.2),
        }
    )
    pq.write_table(rows[:4000], tmp_path / "early.parquet")
    pq.write_table(rows[4000:], tmp_path / "late.parquet")
    rules = ["first", "last", "min", "max", "sum"]
    features = [{"name": rule, "columns": ["txn"], "duplicates": rule} for rule in rules] + [
        {"name": "most", "columns": ["amount"], "missing": "nan", "duplicates": "max"},
        {"name": "amount", "missing": "zero", "duplicates": "sum", "transform": "log"},
        {"name": "x", "join": ["last", "amount"]},
    ]
    keys = {"input": {"paths": ["early.parquet"], "features": features}}
    job = write(tmp_path, "job.toml", graph={"undirected": undirected}, **keys)
    reverses = f"SELECT dst, src, txn, amount FROM rows WHERE src <> dst AND {undirected}"

    for words, end in (
        (["run", job, "-o", "g", "--parts", 3], 4000),
        (
            ["update", "g", "--add", "late.parquet"],
            count,
        ),
    ):
        run(tmp_path, *words, "--workers", 3)
        expected = duckdb.sql(
            f"""SELECT src, dst, min(txn), max(txn), min(txn), max(txn), sum(txn)::DOUBLE,
                    coalesce(max(amount), 'NaN'::DOUBLE), ln(1 + coalesce(sum(amount), 0)),
                    max(txn), ln(1 + coalesce(sum(amount), 0))
                FROM (FROM rows UNION ALL {reverses}) WHERE txn < {end} GROUP BY ALL ORDER BY 1, 2"""
        ).fetchall()
        stored = table(tmp_path, "g").sort_by([("src", "ascending"), ("dst", "ascending")])
        names = ["src", "dst", *rules, "most", "amount", "x"]
        np.testing.assert_allclose(np.hstack([matrix(stored[it]) for it in names]), expected, 1e-6)
