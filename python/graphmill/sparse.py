"""The operator library, on NumPy's arrays: on the CPU, or with `device="cuda"` on a GPU.

matrix = Coo((3, 3), [2, 0, 0], [1, 1, 2])
received = matrix.spmm([1.0, 2.0, 4.0])
"""

from ._native import Coo, flatten, hash_rows, reindex, unflatten

__all__ = ["Coo", "flatten", "hash_rows", "reindex", "unflatten"]
