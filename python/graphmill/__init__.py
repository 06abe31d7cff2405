"""Builds graphs from files and data frames, opens them, and feeds them to PyTorch Geometric.

graph = graphmill.build(frame, "graph")
graph.neighbours("ann")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import Error, __version__

if TYPE_CHECKING:
    from .graph import Graph, load
    from .jobs import build, export, run, update
    from .nodes import Nodes
    from .part import Part
else:
    # The command starts in this package too, and has no time or memory for NumPy and Arrow.
    _HOMES = {"Graph": "graph", "load": "graph", "Nodes": "nodes", "Part": "part"}
    _HOMES |= dict.fromkeys(["build", "export", "run", "update"], "jobs")

    def __getattr__(name):
        if name in _HOMES:
            return getattr(import_module(f".{_HOMES[name]}", __name__), name)
        if name in ("graph", "part", "pyg", "sparse"):
            return import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*globals(), *_HOMES]


__all__ = [
    "Error",
    "Graph",
    "Nodes",
    "Part",
    "__version__",
    "build",
    "export",
    "load",
    "run",
    "update",
]
