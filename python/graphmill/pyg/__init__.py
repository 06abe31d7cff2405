"""Loaders that feed PyTorch Geometric from a graph's files. They need no pyg-lib.

loader = NeighborLoader(graph, num_neighbors=[10, 5], input_nodes="train_mask", batch_size=1024)
"""

from .link_loader import LinkNeighborLoader
from .node_loader import NeighborLoader
from .stores import FeatureStore, GraphStore

__all__ = ["FeatureStore", "GraphStore", "LinkNeighborLoader", "NeighborLoader"]
