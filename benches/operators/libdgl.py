"""Calls the COO routines in DGL's own library, so that none of its Python is timed.

C++ passes and returns these structs by address, which ctypes can do. The layouts and the mangled
names are those of the pinned release.
"""

import ctypes
import os
from ctypes import byref, c_bool, c_float, c_int, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ["DGLBACKEND"] = "pytorch"
import dgl
import torch

Arrays = list[NDArray[Any]]

LIBRARY = dgl._ffi.base._LIB
COO, ARRAY = "NS0_9COOMatrixE", "NS_7runtime7NDArrayE"


class Matrix(ctypes.Structure):
    """A COOMatrix, or a CSRMatrix, which differs only in its flags."""

    _fields_ = (("shape", c_int64 * 2), ("arrays", c_void_p * 3), ("flags", c_bool * 3))


class MatrixAndArray(ctypes.Structure):
    _fields_ = (("matrix", Matrix), ("array", c_void_p))


def use_every_core() -> int:
    """Importing Paddle leaves OpenMP with one thread. Returns how many DGL now has."""
    dgl.utils.set_num_threads(len(os.sched_getaffinity(0)))
    return int(dgl.utils.get_num_threads())


def call(name: str, signature: str, *arguments: object) -> None:
    function = getattr(LIBRARY, f"_ZN3dgl4aten{len(name)}{name}E{signature}")
    function.restype = None
    function(*arguments)


def adopt(handle: int) -> NDArray[Any]:
    """Takes over one reference to an array of DGL's, with no copy."""
    array = dgl._ffi.ndarray._make_array(c_void_p(handle), False)
    if array.shape[0] == 0:
        return np.empty(0, np.int64)
    return np.asarray(dgl.backend.zerocopy_from_dgl_ndarray(array).numpy())


class Lent:
    """A NumPy array as an argument, with no copy."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.array = dgl.backend.zerocopy_to_dgl_ndarray(torch.from_numpy(values))
        self.handle = ctypes.cast(self.array.handle, c_void_p)
        self._as_parameter_ = byref(self.handle)


NONE = Lent(np.empty(0, np.int64))


class Coo:
    """A square matrix with no `data` and no flags. Each method gives the arrays of a result."""

    def __init__(self, nodes: int, row: NDArray[Any], col: NDArray[Any]) -> None:
        self.nodes, self.nnz, self.index = nodes, len(row), row.dtype
        self.arrays = Lent(row), Lent(col), NONE
        self.struct = Matrix((nodes, nodes), tuple(array.handle.value for array in self.arrays))
        self._as_parameter_ = byref(self.struct)

    def matrix(self, name: str, signature: str, *arguments: object) -> Arrays:
        result = Matrix()
        call(name, COO + signature, byref(result), self, *arguments)
        return [adopt(handle) for handle in result.arrays]

    def pair(self, name: str, signature: str, *arguments: object) -> Arrays:
        result = MatrixAndArray()
        call(name, COO + signature, byref(result), self, *arguments)
        return [adopt(handle) for handle in [*result.matrix.arrays, result.array]]

    def sort_in_place(self) -> None:
        # The routine releases the empty `data` that it replaces, so Python must not do so too.
        empty = Lent(np.empty(0, np.int64))
        self.struct.arrays[2] = empty.handle
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(empty))
        call("COOSort_", f"P{COO}b", self, c_bool(True))
        self.data = adopt(self.struct.arrays[2])

    def coalesce(self) -> Arrays:
        row, col, _, counts = self.pair("COOCoalesce", "")
        return [row, col, counts]

    def to_csr(self) -> Arrays:
        return self.matrix("COOToCSR", "")

    def slice_range(self, start: int, end: int) -> Arrays:
        return self.matrix("COOSliceRows", "ll", c_int64(start), c_int64(end))

    def slice_rows(self, rows: NDArray[Any]) -> Arrays:
        return self.matrix("COOSliceRows", ARRAY, Lent(rows))

    def slice_matrix(self, rows: NDArray[Any], cols: NDArray[Any]) -> Arrays:
        return self.matrix("COOSliceMatrix", f"{ARRAY}S3_", Lent(rows), Lent(cols))

    def top_k(self, rows: NDArray[Any], k: int, weights: NDArray[Any]) -> Arrays:
        arguments = Lent(rows), c_int64(k), Lent(weights), c_bool(False)
        return self.matrix("COORowWiseTopk", f"{ARRAY}lS3_b", *arguments)

    def sample(self, rows: NDArray[Any], fanout: int, weights: NDArray[Any] | None) -> Arrays:
        chances = NONE if weights is None else Lent(weights)
        arguments = Lent(rows), c_int64(fanout), chances, c_bool(False)
        return self.matrix("COORowWiseSampling", f"{ARRAY}lS3_b", *arguments)

    def labor(self, rows: NDArray[Any], fanout: int, seed: int) -> Arrays:
        seeds = Lent(np.array([seed]))
        arguments = Lent(rows), c_int64(fanout), NONE, c_int(0), seeds, c_float(0), NONE
        return self.pair("COOLaborSampling", f"{ARRAY}lS3_iS3_fS3_", *arguments)[:3]

    def spmm(self, op: str, reduce: str, lhs: NDArray[Any], rhs: NDArray[Any] | None) -> Arrays:
        out = np.empty(lhs.shape, lhs.dtype)
        winners = NONE if reduce == "sum" else Lent(np.empty(lhs.shape, self.index))
        handles = (c_void_p * 2)(winners.handle, NONE.handle)
        start = ctypes.addressof(handles)
        vector = (c_void_p * 3)(start, *[start + ctypes.sizeof(handles)] * 2)
        operands = Lent(lhs), NONE if rhs is None else Lent(rhs), Lent(out)
        signature = f"PKcS2_RK{COO}{ARRAY}S7_S7_St6vectorIS7_SaIS7_EE"
        call("COOSpMM", signature, op.encode(), reduce.encode(), self, *operands, vector)
        return [out]

    def sddmm(self, op: str, features: NDArray[Any]) -> Arrays:
        """`op` of the features of each entry's row and column."""
        out = np.empty((self.nnz, 1 if op == "dot" else features.shape[1]), features.dtype)
        operands = Lent(features), Lent(features), Lent(out)
        signature = f"PKcRK{COO}{ARRAY}S7_S7_ii"
        call("COOSDDMM", signature, op.encode(), self, *operands, c_int(0), c_int(2))
        return [out]
