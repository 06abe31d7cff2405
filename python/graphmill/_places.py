"""Where a graph is: in a folder, or at a URL."""

import os
import re
from pathlib import Path

from . import _native


class Url(str):
    """A place in a bucket. `pathlib` would drop a slash of it."""

    __slots__ = ()

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self.rstrip('/')}/{name}")


Place = Path | Url


def as_place(path: str | os.PathLike[str]) -> Place:
    text = os.fspath(path)
    return Url(text) if re.match(r"[A-Za-z0-9]{2,}://", text) else Path(text)


def on_disk(place: Place) -> Path:
    """A file that holds it. An object is fetched into the cache, unless it is there."""
    return Path(_native.fetch(place)) if isinstance(place, Url) else place
