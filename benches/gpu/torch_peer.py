"""Times PyTorch on the keys that graphmill's timings left in a folder."""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

# Imported by name, so that checking this file needs no PyTorch.
torch: Any = importlib.import_module("torch")

# As in src/gpu/tests/timings.rs.
COL_BITS = 24
REPEATS = 9


def median_milliseconds(work: Callable[[], object], device: str) -> float:
    """By the host's clock, as graphmill's are, and after one run to warm up."""
    wait = torch.get_device_module(device).synchronize
    times = []
    for _ in range(REPEATS + 1):
        wait()
        start = time.perf_counter()
        work()
        wait()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:])


def measure(path: Path, device: str) -> Iterator[tuple[str, float]]:
    keys = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.int64).to(device)
    indices = torch.stack([keys >> COL_BITS, keys & ((1 << COL_BITS) - 1)])
    weights = torch.ones(len(keys), dtype=torch.float64, device=device)
    shape = (1 << COL_BITS, 1 << COL_BITS)
    matrix = torch.sparse_coo_tensor(indices, weights, shape, check_invariants=False)
    # Both do less than graphmill, which numbers by first occurrence and also builds the rows.
    reindex, coalesce = partial(torch.unique, keys, return_inverse=True), matrix.coalesce

    distinct, numbers = reindex()
    assert torch.equal(distinct[numbers], keys)
    assert torch.equal(coalesce().values(), torch.bincount(numbers).double())
    yield "reindex", median_milliseconds(reindex, device)
    yield "coalesce", median_milliseconds(coalesce, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    for workload in ("uniform", "skewed"):
        for case, milliseconds in measure(arguments.folder / f"{workload}.u64", arguments.device):
            print(f"PyTorch\t{case}\t{workload}\t{milliseconds:.3f}")


if __name__ == "__main__":
    main()
