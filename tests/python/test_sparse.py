"""`graphmill.sparse` beside SciPy."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import coo_array

sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
import graphmill
from graphmill import sparse

RNG = np.random.default_rng(2)
ROW, COL = RNG.integers(0, 30, (2, 200), np.int32)
MATRIX = sparse.Coo((30, 30), ROW, COL)
COUNTS = coo_array((np.ones(200), (ROW, COL)), (30, 30)).toarray()


def dense(matrix):
    return coo_array((np.ones(matrix.nnz), (matrix.row, matrix.col)), matrix.shape).toarray()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products(dtype):
    x, weights = RNG.random((30, 4)).astype(dtype), RNG.random((200, 1)).astype(dtype)
    gathered = MATRIX.spmm(np.asfortranarray(x), weights)
    assert gathered.dtype == dtype
    assert np.allclose(gathered, coo_array((weights[:, 0], (COL, ROW)), (30, 30)) @ x)
    assert np.allclose(MATRIX.spmm(x, reduce="max")[3], x[ROW[COL == 3]].max(0))
    assert np.allclose(MATRIX.sddmm(x, x).ravel(), (x[ROW] * x[COL]).sum(1))


def test_reshaping_queries_and_samples():
    distinct, counts = MATRIX.coalesce()
    assert np.array_equal(COUNTS[distinct.row, distinct.col], counts)
    assert np.array_equal(dense(MATRIX.transpose().slice_rows([4, 2])), COUNTS.T[[4, 2]])
    assert np.array_equal(dense(sparse.Coo.union([MATRIX, MATRIX])), 2 * COUNTS)
    assert np.array_equal(MATRIX.is_nonzero([3], np.arange(30)), COUNTS[3] > 0)
    indptr, indices, edges = MATRIX.to_csr()
    assert np.array_equal(np.diff(indptr), COUNTS.sum(1)) and np.array_equal(COL[edges], indices)
    picks = MATRIX.sample_rows(np.arange(30), 2, seed=3)
    assert np.array_equal(dense(picks).sum(1), np.minimum(COUNTS.sum(1), 2))
    assert MATRIX.top_k([5], 1, np.arange(200)).data.tolist() == [np.flatnonzero(ROW == 5)[-1]]


def test_indices():
    keys = sparse.flatten([ROW, COL], [30, 30])
    assert np.array_equal(keys, ROW * 30 + COL)
    assert np.array_equal(sparse.unflatten(keys, [30, 30]), [ROW, COL])
    numbered = sparse.reindex([7, 9], [9, 4, 7], [2, 1])
    assert [it.tolist() for it in numbered] == [[1, 2, 0], [0, 0, 1], [7, 9, 4]]
    hashes = sparse.hash_rows([[1, 2], [3, 4], [1, 2]], 2, 1000)
    assert np.array_equal(hashes[0], hashes[2]) and not np.array_equal(hashes[0], hashes[1])


def test_mistakes():
    with pytest.raises(graphmill.Error):
        sparse.Coo((2, 2), [0], [2])
    with pytest.raises(TypeError, match="integers"):
        MATRIX.slice_rows([0.5])
    with pytest.raises(ValueError, match="cuda"):
        MATRIX.to_device("gpu")


def sort_many():
    return sparse.Coo((9, 9), *np.random.default_rng(0).integers(0, 9, (2, 200_000))).sort().row[-1]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_computes_after_its_parent_has():
    assert sort_many() == 8
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(sort_many).get(60) == 8
