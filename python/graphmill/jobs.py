"""Builds, updates and exports graphs. Keywords are the keys of job files and configs, with `_` for `-`."""

import difflib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from ._engine import Call, Keys, known_keys, take
from ._native import Error
from ._places import Place, as_place
from .graph import Graph, load

Folder = str | os.PathLike[str]

NODE_RULES = ("missing", "unmatched", "repeated", "stored")


def build(source: Any, out: Folder, **keys: Any) -> Graph:
    """Builds a graph in the folder `out`, and opens it.

    `source` has the edges: a data frame, a path, a list of those, or a dict from each edge type to
    its own. `nodes` has tables of node features in the same ways. In place of any frame or path
    stands a dict of a table's keys, with it under `paths`.
    """
    call = Call(keys)
    fills = keys.get("missing") == "zero"
    job: Keys = {"nodes": _node_tables(keys), "masks": _listed(keys.pop("masks", None))}
    for table in "step", "export":
        job[table] = _listed(keys.pop(table, None)) + _listed(keys.pop(f"{table}s", None))
    job["input"] = take(keys, "Input")
    job["graph"] = take(keys, "GraphOptions")
    job["output"] = take(keys, "Output") | {"path": out}
    job["fitted_from"] = _folder(keys.pop("fitted_from", None))
    _refuse(keys, ["nodes", *NODE_RULES], "Job", "Input", "GraphOptions", "Output")
    if isinstance(source, Graph):
        job["from"] = source.folder
    elif len(tables := _tables(source)) == 1 and "type" not in tables[0]:
        job["input"] |= tables[0]
    else:
        job["edges"] = tables
    for edges in [job["input"], *job.get("edges", [])] if fills else []:
        edges["features"] = list(map(_filled, edges.get("features", [])))
    job["export"] = [{"overwrite": job["output"].get("overwrite")} | it for it in job["export"]]
    text = call.text(job)
    return load(call(lambda engine: engine.run(text)))


def run(
    job: Folder | Mapping[str, Any],
    out: Folder | None = None,
    *,
    overwrite: bool = False,
    variables: Mapping[str, object] | None = None,
    **config: Any,
) -> Graph:
    """Runs a job file, with a value for each `${NAME}` in it; or a dict of the same shape."""
    call = Call(config)
    _refuse(config, ["overwrite", "variables"])
    if not isinstance(job, Mapping):
        values = {name: str(value) for name, value in (variables or {}).items()}
        return load(call(lambda engine: engine.run_file(job, values, out, overwrite)))
    if variables:
        raise Error("`variables` are for job files\nhelp: put the values into the dict")
    given = {"path": out, "overwrite": overwrite}
    output = dict(job.get("output", {})) | {key: it for key, it in given.items() if it}
    exports = [{"overwrite": overwrite, **table} for table in job.get("export", [])]
    text = call.text({**job, "from": _folder(job.get("from")), "output": output, "export": exports})
    return load(call(lambda engine: engine.run(text)))


def update(graph: Graph | Folder, add: Any = None, remove: Any = None, **keys: Any) -> Graph:
    """Takes the edges in `remove` out of a graph, merges those in `add` in, and opens it anew.

    Each is given as the source of `build` is. The other keywords are those of a changes file, and of
    its tables of edges; `remove_where` is a condition on the stored edges, and
    `remove_nodes` a table of ids, or `{"ids": [...]}`.
    """
    call = Call(keys)
    changes: Keys = {key: keys.pop(key, None) for key in ("key", "assignment")}
    changes["missing"] = keys.get("missing")
    changes["nodes"] = _node_tables(keys)
    changes["masks"] = _listed(keys.pop("masks", None))
    changes["remove_nodes"] = _tables(keys.pop("remove_nodes", None))
    expired = keys.pop("remove_where", None)
    shared = take(keys, "Input")
    _refuse(keys, [*changes, "remove_where", *NODE_RULES], "Input")
    changes["add"] = [shared | table for table in _tables(add)]
    changes["remove"] = [shared | table for table in _tables(remove)]
    changes["remove"] += [{"where": expired, "type": shared.get("type")}] if expired else []
    text = call.text(changes)
    if call(lambda engine: engine.update(_folder(graph), text)):
        warnings.warn(f"the graph already holds the update {changes['key']}", stacklevel=2)
    return load(_folder(graph))


def export(graph: Graph | Folder, path: Folder, to: str, **keys: Any) -> Place:
    """Writes a graph's present generation in the format `to`, such as `parquet` or `graphbolt`."""
    call = Call(keys)
    text = call.text(take(keys, "Export") | {"path": path, "to": to})
    _refuse(keys, [], "Export")
    call(lambda engine: engine.export(_folder(graph), text))
    return as_place(path)


def _folder(graph: Any) -> Any:
    return graph.folder if isinstance(graph, Graph) else graph


def _filled(feature: str | Mapping[str, Any]) -> Keys:
    keys = {"name": feature} if isinstance(feature, str) else dict(feature)
    return keys if "join" in keys else {"missing": "zero"} | keys


def _listed(tables: Any) -> list[Keys]:
    return [dict(it) for it in ([tables] if isinstance(tables, Mapping) else tables or [])]


def _tables(given: Any) -> list[Keys]:
    """The tables of a job that a source stands for."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        if {"paths", "where", "ids", "count", "mask"} & set(given):
            return [dict(given)]
        return [{"type": of} | table for of, own in given.items() for table in _tables(own)]
    if isinstance(given, list | tuple) and any(isinstance(it, Mapping) for it in given):
        return [table for it in given for table in _tables(it)]
    return [{"paths": given}]


def _node_tables(keys: Keys) -> list[Keys]:
    """Takes `nodes` out of the `keys`, with the rules that hold for all of them."""
    rules = {rule: keys.pop(rule) for rule in NODE_RULES if rule in keys}
    given = keys.pop("nodes", None)
    each = given if isinstance(given, list | tuple) else [given]
    return [rules | table for it in each for table in _tables(it)]


def _refuse(left: Keys, own: Iterable[str], *tables: str) -> None:
    """Requires that no keyword is left over."""
    for key in left:
        known = [
            *own,
            "config",
            "progress",
            *(it for of in (*tables, "Config") for it in known_keys()[of]),
        ]
        nearest = difflib.get_close_matches(key, set(known) - {key}, 1)
        raise Error(
            f"unknown key `{key}`" + "".join(f"\nhelp: did you mean `{it}`?" for it in nearest)
        )
