"""`where` keeps the rows that DuckDB's does, in every kind of file."""

import random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv, feather
from warehouse import attempt, manifest, run, table

ROWS = 3000
VALUES = {
    "n": ["-3", "0", "7", "7.5", "1500"],
    "amount": ["0.25", "2", "-1e1"],
    "status": ["'ok'", "'NA'", "'it''s'", "'p'"],
    "ts": ["'2026-03-02'", "DATE '2026-03-04'", "'2026-03-03 12:00:00'"],
    "day": ["'2026-03-02'", "'2026-03-05'"],
    "src": ["10", "400"],
}


def payments():
    rng = np.random.default_rng(1)
    ts = np.datetime64("2026-03-01") + np.arange(ROWS) * np.timedelta64(150, "s")

    def with_gaps(values):
        return pa.array(values, mask=rng.random(ROWS) < 0.1)

    return pa.table(
        {
            "src": rng.integers(0, 500, ROWS),
            "dst": np.char.add("s", rng.integers(0, 50, ROWS).astype(str)),
            "txn": np.arange(ROWS),
            "n": with_gaps(np.arange(ROWS) // 2 - 10),
            "amount": with_gaps(rng.integers(-50, 50, ROWS) / 4),
            "status": with_gaps(rng.choice(["ok", "NA", "it's", "refused"], ROWS)),
            "flag": with_gaps(rng.random(ROWS) < 0.5),
            "ts": with_gaps(ts.astype("datetime64[us]")),
            "day": ts.astype("datetime64[D]"),
        }
    )


def condition(rng, depth):
    if depth and rng.random() < 0.7:
        parts = (condition(rng, depth - 1) for _ in range(rng.randint(2, 3)))
        return f"{rng.choice(['', 'NOT '])}({rng.choice([' AND ', ' or ']).join(parts)})"
    column, no = rng.choice(list(VALUES)), rng.choice(["", "NOT "])
    a, b = rng.choices(VALUES[column], k=2)
    sign = rng.choice(["=", "<>", "<", "<=", ">", ">="])
    return rng.choice(
        [
            f"{column} {sign} {a}",
            f"{a} {sign} {column}",
            f"{column} {no}IN ({a}, {b}{rng.choice(['', '', ', NULL'])})",
            f"{column} {no}BETWEEN {a} AND {b}",
            f"{column} IS {no}NULL",
            rng.choice([f"n {sign} src", f"{no}flag", f"flag IS {no}TRUE", "flag = false"]),
        ]
    )


def save(rows, path, kind):
    if kind == "hive":
        pq.write_to_dataset(rows, path, partition_cols=["day"], row_group_size=200)
    elif kind == "parquet":
        pq.write_table(rows, path, row_group_size=250)
    elif kind == "arrow":
        feather.write_feather(rows, path, chunksize=700)
    elif kind == "csv":
        csv.write_csv(rows, path)
    else:
        duckdb.sql(f"COPY rows TO '{path}' (FORMAT json)")


@pytest.mark.parametrize("kind", ["parquet", "hive", "arrow", "csv", "jsonl"])
def test_random_conditions(tmp_path, kind):
    rows, rng = payments(), random.Random(kind)
    save(rows, tmp_path / "in", kind)
    for _ in range(25):
        where = condition(rng, 2)
        expected = [txn for (txn,) in duckdb.sql(f"SELECT txn FROM rows WHERE {where}").fetchall()]
        flags = ["--edge-features", "txn", "--duplicates", "keep", "--workers", rng.randint(1, 3)]
        run(tmp_path, "build", "in", "-o", "g", "--overwrite", "--where", where, *flags)
        stored = table(tmp_path, "g")
        assert sorted(stored["txn"].to_pylist()) == expected, where
        assert stored["dst"].to_pylist() == rows["dst"].take(stored["txn"]).to_pylist()
        counts = manifest(tmp_path, "g")["accounting"]
        assert counts["rows_read"] - counts.get("rows_filtered", 0) == len(expected)
        assert kind == "hive" or (counts["rows_read"], stored["edge_id"]) == (ROWS, stored["txn"])


def test_a_row_group_that_cannot_match_is_not_decoded(tmp_path):
    pq.write_table(payments(), tmp_path / "in", row_group_size=1000)
    damaged = bytearray((tmp_path / "in").read_bytes())
    second = pq.read_metadata(tmp_path / "in").row_group(1)
    for column in map(second.column, range(second.num_columns)):
        start = column.dictionary_page_offset or column.data_page_offset
        damaged[start : start + column.total_compressed_size] = bytes(column.total_compressed_size)
    (tmp_path / "in").write_bytes(damaged)

    build = ["build", "in", "-o", "g", "--edge-features", "txn", "--duplicates", "keep", "--where"]
    assert "damaged" in attempt(tmp_path, *build, "txn > 1500").stderr
    run(tmp_path, *build, "txn < 10 OR txn >= 2990")
    assert sorted(table(tmp_path, "g")["txn"].to_pylist()) == [*range(10), *range(2990, 3000)]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_rows_of_a_table_of_nodes(tmp_path, kind):
    save(payments().select(["txn", "src", "n"]), tmp_path / "nodes", kind)
    (tmp_path / "edges.csv").write_text("src,dst\n1,2999\n")
    flags = ["--node-id", "txn", "--node-where", "txn >= 2000 AND n > 0", "--missing", "zero"]
    run(tmp_path, "build", "edges.csv", "--node-table", "nodes", "-o", "g", "--workers", 3, *flags)
    rows = payments().slice(2000).to_pylist()
    expected = {1: 0, 2999: 0} | {row["txn"]: row["src"] for row in rows if row["n"]}
    stored = table(tmp_path, "g", "nodes").to_pydict()
    assert dict(zip(stored["id"], stored["src"], strict=True)) == expected
