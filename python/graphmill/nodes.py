"""The nodes of one type, numbered from 0 as PyTorch Geometric has them."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .part import Array

if TYPE_CHECKING:
    import pandas as pd

    from .graph import Graph

REMOVED = "graphmill.removed"


class Nodes:
    """Its numbers count within the type. In a graph of one type, they are the graph's own.

    Look-ups read only what they need, after one pass that indexes the ids in a temporary file.
    """

    def __init__(self, graph: "Graph", place: int) -> None:
        self._graph = graph
        self._place = place

    def __len__(self) -> int:
        sizes = (part._entry.get("nodes_by_type", [part.num_nodes]) for part in self._graph.parts)
        return sum(of_part[self._place] for of_part in sizes)

    def __repr__(self) -> str:
        return f"<{len(self):,} nodes with the features {self.features}>"

    @property
    def features(self) -> list[str]:
        """The names of their features."""
        return [name for name in self._graph._features("node", self._place) if name != REMOVED]

    def numbers(self, ids: Iterable[int | str]) -> NDArray[np.int64]:
        """The numbers of these `ids`. Raises `KeyError` for one that is no node."""
        return self._graph._store.within_types(self._graph._find(ids, self._place))

    def ids(self, numbers: ArrayLike | None = None) -> Array:
        """The ids of these `numbers`, or of all: as integers, if all of this type are."""
        wanted = self._or_all(numbers)
        in_graph = self._graph._store.within_graph(self._place, wanted.ravel())
        return self._own(self._graph.ids(in_graph)).reshape(wanted.shape)

    def feature(self, name: str, numbers: ArrayLike | None = None) -> Array:
        """The rows of a feature for these `numbers`, or for all."""
        self._graph._feature(name, "node", self._place)
        self._graph._require_same()
        return self._graph._store.gather([name], self._place, self._or_all(numbers))[0][1]

    def to_pandas(
        self, numbers: ArrayLike | None = None, /, **columns: ArrayLike
    ) -> "pd.DataFrame":
        """A table of `id` and the features, for these `numbers` or for all.

        Given `columns` with a row for each, such as a model's predictions, it has those instead.
        """
        import pandas as pd

        wanted = self._or_all(numbers)
        table = {"id": self.ids(wanted)}
        for name, values in columns.items():
            table[name] = as_column(as_array(values), {})
        for name in [] if columns else self.features:
            described = self._graph._feature(name, "node", self._place)
            table["feature.id" if name == "id" else name] = as_column(
                self.feature(name, wanted), described
            )
        frame = pd.DataFrame(table, index=pd.Index(wanted, name="node"))
        return frame if numbers is not None else frame[self._are_present()]

    def _are_present(self) -> NDArray[np.bool_]:
        """For each node, whether no update has removed it."""
        if REMOVED not in self._graph._features("node", self._place):
            return np.ones(len(self), bool)
        return np.asarray(self.feature(REMOVED) == 0)

    def _or_all(self, numbers: ArrayLike | None) -> Array:
        return np.arange(len(self)) if numbers is None else as_array(numbers)

    def _own(self, ids: Array) -> Array:
        return ids if self._id_type == "string" else ids.astype(self._id_type)

    @cached_property
    def _id_type(self) -> str:
        return self._graph._store.id_type(self._place)


def as_array(values: Any) -> Array:
    """Also takes a tensor that has gradients, or is on a GPU."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def as_column(rows: Array, feature: dict[str, Any]) -> Any:
    """The `rows` of a feature for pandas: labels by name, times as times, and a vector in a cell."""
    import pandas as pd

    if "classes" in feature:
        return pd.Categorical.from_codes(rows.ravel(), feature["classes"])
    if rows.ndim > 1:
        return list(rows)
    return pd.DatetimeIndex(rows.view("datetime64[us]"), tz="UTC") if "time" in feature else rows
