"""Runs job files, and reads what they stored by way of the table exports."""

import json
import os
import subprocess

import pyarrow.parquet as pq


def attempt(folder, *words):
    command = [os.environ["GRAPHMILL"], *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def run(folder, *words):
    done = attempt(folder, *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def write(folder, name, **keys):
    lines = (f"{key.replace('_', '-')} = {toml(value)}\n" for key, value in keys.items())
    (folder / name).write_text("".join(lines))
    return name


def table(folder, graph, to="parquet", *flags):
    run(folder, "export", graph, "--to", to, "-o", "table.parquet", "--overwrite", *flags)
    return pq.read_table(folder / "table.parquet")


def manifest(folder, graph):
    return json.loads((folder / graph / "manifest.json").read_text())


def stored_bytes(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "run.json")
    return {path.relative_to(folder): path.read_bytes() for path in files}
