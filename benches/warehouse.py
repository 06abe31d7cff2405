"""A warehouse's tables to a training graph: graphmill beside Polars and scikit-learn, in turns.

Both filter ten days of payments, number the users and the shops, sort the payments into CSR with
their features, split them by time, encode the amounts and the users, and save the arrays. The
peer's time leaves out Python's imports, and it does not wait for the disk.
"""

import argparse
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import BINARY, CACHE, Measured, joined, measure, require

DAYS, USERS, SHOPS = 10, 1_000_000, 50_000
START, CUTOFF = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 8, tzinfo=UTC)

JOB = """
[[edges]]
type = "user:pays:shop"
paths = ["payments"]
src = "user"
dst = "shop"
where = "status = 'ok' AND (amount IS NULL OR amount > 1) AND day < '2026-03-10'"
features = ["ts", { name = "amount", missing = "zero", transform = "log" }]

[[nodes]]
type = "user"
paths = ["users.parquet"]
split = "set"
features = [
  { name = "age", missing = "mean", transform = "standard" },
  { name = "country", transform = "one-hot" },
]

[[masks]]
edges = "pays"
train = { where = "ts < '2026-03-08'" }
test = { where = "ts >= '2026-03-08'" }

[graph]
duplicates = "keep"
order = "natural"

[output]
path = "ours"
"""


def write_inputs(folder: Path, payments: int) -> None:
    rng, each = np.random.default_rng(1), payments // DAYS
    shops = pa.array([f"shop-{number}" for number in range(SHOPS)])
    for day in range(DAYS):
        micros = int(START.timestamp() + day * 86_400) * 10**6
        table = {
            "user": (rng.random(each) ** 2 * USERS).astype(np.int64),
            "shop": shops.take((rng.random(each) ** 3 * SHOPS).astype(np.int64)),
            "ts": pa.array(
                micros + np.sort(rng.integers(0, 86_400 * 10**6, each)), pa.timestamp("us", "UTC")
            ),
            "amount": pa.array(rng.lognormal(3, 1.5, each).round(2), mask=rng.random(each) < 0.05),
            "status": pa.array(["ok", "failed"]).take((rng.random(each) < 0.1).astype(np.int8)),
        }
        path = folder / f"payments/day=2026-03-{day + 1:02}/part-0.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path)
    users = {
        "id": np.arange(USERS),
        "age": pa.array(rng.integers(18, 90, USERS), mask=rng.random(USERS) < 0.1),
        "country": pa.array([f"C{n:02}" for n in range(20)]).take(rng.integers(0, 20, USERS)),
        "set": pa.array(["train", "val", "test"]).take(rng.choice(3, USERS, p=[0.8, 0.1, 0.1])),
    }
    pq.write_table(pa.table(users), folder / "users.parquet")


def with_polars(folder: Path) -> None:
    import polars as pl
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    start = time.perf_counter()
    amount, ts = pl.col("amount"), pl.col("ts")
    wanted = (pl.col("status") == "ok") & (amount.is_null() | (amount > 1))
    payments = (
        pl.scan_parquet(folder / "payments", hive_partitioning=True)
        .with_row_index("row")
        .filter(wanted & (pl.col("day") < pl.date(2026, 3, 10)))
        .select("row", "user", "shop", "ts", amount.fill_null(0).log1p().cast(pl.Float32))
        .collect()
    )
    users = pl.read_parquet(folder / "users.parquet").sort("id").with_row_index("src")
    shops = payments.select(pl.col("shop").unique().sort()).with_row_index("dst", len(users))
    edges = (
        payments.lazy()
        .join(users.lazy().select("id", "src"), left_on="user", right_on="id")
        .join(shops.lazy(), on="shop")
        .select("src", "dst", "row", "ts", "amount")
        .sort("src", "dst", "row")
        .with_columns(train_mask=ts < CUTOFF, test_mask=ts >= CUTOFF)
        .collect()
    )
    del payments

    degrees = np.bincount(edges["src"].to_numpy(), minlength=len(users) + len(shops))
    arrays = {name: edges[name].to_numpy() for name in edges.columns[1:]}
    arrays["indptr"] = np.concatenate([[0], np.cumsum(degrees)])
    for name in ("train", "val", "test"):
        arrays[f"user_{name}"] = (users["set"] == name).to_numpy()
    ages, countries = users.select("age").to_numpy(), users.select("country")
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(ages[arrays["user_train"]])
    arrays["age"] = scaler.transform(ages).astype(np.float32).ravel()
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.uint8)
    arrays["country"] = encoder.fit(countries.filter(arrays["user_train"])).transform(countries)

    (folder / "theirs").mkdir()
    for name, array in arrays.items():
        np.save(folder / f"theirs/{name}.npy", array)
    users.select("id").write_parquet(folder / "theirs/users.parquet")
    shops.select("shop").write_parquet(folder / "theirs/shops.parquet")
    print(time.perf_counter() - start)


def require_same(folder: Path) -> None:
    pays = "edge.user.pays.shop"
    names = {"indptr": "indptr", "indices": "dst", "edge_ids": "row"}
    names |= {f"{pays}.{name}": name for name in ("ts", "amount", "train_mask", "test_mask")}
    names |= {f"node.user.{name}": name for name in ("age", "country")}
    for ours, theirs in names.items():
        a, b = joined(folder / "ours", ours), np.load(folder / f"theirs/{theirs}.npy")
        same = (
            np.allclose(a, b, 1e-5, 1e-6) if a.dtype.kind == "f" else (a == b.astype(a.dtype)).all()
        )
        require(a.shape == b.shape and same, f"{theirs} differs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--payments", type=int, default=20_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return with_polars(options.peer)

    folder = CACHE / f"warehouse-{options.payments}"
    if not (folder / "users.parquet").exists():
        write_inputs(folder, options.payments)
    (folder / "job.toml").write_text(JOB)
    ours: list[Measured] = []
    theirs: list[Measured] = []
    for _ in range(options.runs):
        for output in ("ours", "theirs"):
            shutil.rmtree(folder / output, ignore_errors=True)
        subprocess.run(["sync"], check=True)
        ours.append(measure(BINARY, "run", folder / "job.toml"))
        theirs.append(measure(sys.executable, __file__, "--peer", folder))
    require_same(folder)

    seconds = median(run.seconds for run in ours), median(float(run.printed[0]) for run in theirs)
    peaks = [max(run.peak_mib for run in runs) for runs in (ours, theirs)]
    for name, took, peak in zip(
        ("graphmill", "Polars and scikit-learn"), seconds, peaks, strict=True
    ):
        print(f"{name}: {took:.2f} s in {peak:.0f} MiB")
    print(f"{seconds[1] / seconds[0]:.1f}x as fast, in {peaks[0] / peaks[1]:.2f}x the memory")


if __name__ == "__main__":
    main()
