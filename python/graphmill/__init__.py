"""Opens the graphs that the `graphmill` program writes.

graph = graphmill.load("graph")
part = graph.parts[0]
neighbours = graph.ids(part.indices[part.indptr[0] : part.indptr[1]])
"""

from .graph import Graph, load
from .part import Part

__all__ = ["Graph", "Part", "load"]
