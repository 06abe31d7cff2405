"""One call into the engine: its keys as JSON, its data frames, its progress and its warnings."""

import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from . import _native
from .__main__ import program

Keys = dict[str, Any]
T = TypeVar("T")

BAR_WIDTH = 30
LISTS = ("paths", "files", "features", "layout", "columns")
COLUMNS = ("src", "dst", "weight", "relation", "id", "split")
# The flags that no keyword is named after.
KEYWORDS = {"node-table": "nodes", "edge-features": "features", "o": "out", "no-header": "header"}


@dataclass
class Draw:
    """How a sampler draws: the fields of the crate's `sampling::Draw`."""

    fanouts: list[list[int]]
    replace: bool = False
    latest: bool = False
    disjoint: bool = False
    induced: bool = False


@cache
def known_keys() -> dict[str, set[str]]:
    """The keys of a `Job`, of a `Config`, and of each kind of table in a job, as keywords."""
    job, config = json.loads(_native.schemas())
    tables = job["definitions"] | {"Job": job, "Config": config}
    return {
        name: {key.replace("-", "_") for key in table.get("properties", [])}
        for name, table in tables.items()
    }


def take(keys: Keys, table: str) -> Keys:
    """Moves those of the `keys` that a kind of `table` has into one."""
    return {key: keys.pop(key) for key in list(keys) if key in known_keys()[table]}


def is_frame(value: object) -> bool:
    return hasattr(type(value), "__arrow_c_stream__")


def in_keywords(message: str) -> str:
    """A message of the command's, with what it says of flags said of keywords."""

    def keyword(flag: re.Match[str]) -> str:
        name = KEYWORDS.get(flag[1], flag[1].removeprefix("node-").replace("-", "_"))
        value = "=False" if flag[1] == "no-header" else f"={flag[2]}" if flag[2] else ""
        return f"`{name}{value}`" + (
            " in the table of nodes" if flag[1] in ("node-id", "node-where") else ""
        )

    return re.sub(r"`--?([a-z][a-z-]*)(?: ([^` ]+))?`", keyword, message)


class Call:
    """Takes the keys that say where to run out of `keys`."""

    def __init__(self, keys: Keys) -> None:
        self._frames: list[tuple[str, object]] = []
        self._has_positions = False
        self._config_file = keys.pop("config", None)
        self._shows = keys.pop("progress", None)
        if self._shows is None:
            self._shows = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._config = self.text(take(keys, "Config"))
        self._line = ""

    def text(self, keys: Mapping[str, Any]) -> str:
        """The `keys` as the engine reads them. Each data frame among them becomes a path."""
        plain = self._plain(keys)
        labels = (it for _, frame in self._frames for it in getattr(frame, "columns", ()))
        if self._has_positions and any(isinstance(label, int) for label in labels):
            problem = "a column is given by a number, which counts from 1, but the frame's are named by numbers"
            raise _native.Error(f'{problem}\nhelp: give its name in quotes, as in src="0"')
        return json.dumps(plain)

    def __call__(self, work: Callable[[_native.Engine], T]) -> T:
        engine = _native.Engine(
            self._config, self._config_file, self._frames, program(), self._show
        )
        try:
            return work(engine)
        except _native.Error as error:
            raise _native.Error(in_keywords(str(error))) from None
        finally:
            if self._line:
                print("\r" + " " * len(self._line), end="\r", file=sys.stderr, flush=True)
            for message in engine.warnings():
                warnings.warn(in_keywords(message), stacklevel=3)

    def _plain(self, value: Any, key: str = "") -> Any:
        self._has_positions |= key in COLUMNS and isinstance(value, int)
        if key in LISTS and not isinstance(value, list | tuple):
            value = [value]
        if key == "paths" and not all(
            is_frame(it) or isinstance(it, str | os.PathLike) for it in value
        ):
            found = type(value[0]).__name__
            raise TypeError(f"expected paths, or tables such as a DataFrame, and found {found}")
        if isinstance(value, Mapping) and key == "fanouts":  # Its keys are the user's edge types.
            return {self._plain(of, "type"): self._plain(it) for of, it in value.items()}
        if isinstance(value, Mapping):
            pairs = ((str(key).replace("_", "-"), it) for key, it in value.items())
            return {key: self._plain(it, key) for key, it in pairs if it is not None}
        if key == "type" and isinstance(value, tuple):
            return ":".join(value)
        if isinstance(value, list | tuple | range) or (
            key == "ids" and hasattr(value, "__iter__") and not isinstance(value, str)
        ):
            return [self._plain(it) for it in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if is_frame(value):
            self._frames.append((f"<{type(value).__name__} {len(self._frames) + 1}>", value))
            return self._frames[-1][0]
        if isinstance(value, str | int | float):
            return value
        if hasattr(value, "tolist"):
            return value.tolist()
        expected = "a path, a value, or a table with Arrow's stream interface"
        raise TypeError(f"expected {expected}, not a {type(value).__name__}")

    def _show(self, stage: str, fraction: float) -> None:
        if self._shows:
            self._line = (
                f"{stage:9} [{'#' * int(fraction * BAR_WIDTH):{BAR_WIDTH}}] {fraction:4.0%}"
            )
            print(f"\r{self._line}", end="", file=sys.stderr, flush=True)
