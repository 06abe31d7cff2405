"""The Python module's tensors. They are tested here, since DGL's environment has PyTorch."""

import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "python"))
import graphmill


def test_a_tensor_holds_what_the_scipy_matrix_does():
    graph = graphmill.load(ROOT / "tests/fixtures/v1-plain")
    tensor = graph.to_torch()
    assert tensor.is_coalesced() and tensor.indices().shape == (2, graph.num_edges)
    assert np.array_equal(tensor.to_dense().numpy(), graph.to_scipy().toarray())
