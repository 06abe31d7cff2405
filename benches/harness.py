"""Runs and measures the release binary, and reads its output with NumPy and pyarrow alone."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("GRAPHMILL", ROOT / "target/release/graphmill")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "graphmill-bench"

# A child inherits its parent's peak memory, so a small process in between does the measuring.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(code)
"""


@dataclass
class Measured:
    seconds: float
    peak_mib: float
    printed: list[str]


def require(holds: object, problem: str) -> None:
    if not holds:
        sys.exit(problem)


def measure(*command: object) -> Measured:
    """Runs a command to its end, as a whole process."""
    metered = [sys.executable, "-S", "-c", METER, *map(str, command)]
    done = subprocess.run(metered, capture_output=True, text=True, check=False)
    require(done.returncode == 0, f"exit {done.returncode}: {done.stderr.strip()[-600:]}")
    *printed, figures = done.stdout.splitlines()
    seconds, peak = map(float, figures.split())
    return Measured(seconds, peak, printed)


def warm(path: Path) -> None:
    """Brings a file into the page cache."""
    with path.open("rb") as file:
        while file.read(1 << 24):
            pass


def record(folder: Path, name: str) -> Any:
    return json.loads((folder / f"{name}.json").read_text())


def joined(folder: Path, name: str) -> NDArray[Any]:
    """One array of every part, end to end."""
    return np.concatenate([np.load(path) for path in sorted(folder.glob(f"part-*/{name}.npy"))])


def degrees(folder: Path) -> NDArray[np.int64]:
    offsets = [np.load(path) for path in sorted(folder.glob("part-*/indptr.npy"))]
    return np.concatenate([np.diff(indptr) for indptr in offsets])


def ids(folder: Path) -> list[object]:
    tables = [pq.read_table(path) for path in sorted(folder.glob("part-*/nodes.parquet"))]
    return list(pa.concat_tables(tables)["id"].to_pylist())
