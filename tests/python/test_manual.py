"""Runs the commands, job files and Python that the manual and `--help` show."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAM = Path(os.environ["GRAPHMILL"]).absolute()
USERS = "id,segment,t1,t2,t3,t4\n"
BUYERS = ["ann", "bo", *(f"user{n}" for n in range(30))]  # Enough for some in every part.
FILES = {
    "edges.csv": "src,dst\nann,bo\nann,cy\nbo,cy\ncy,dee\ndee,ann\neve,ann\n",
    "gone.csv": "src,dst\nann,bo\n",
    "incoming/001.csv": "+,bo,eve\n",
    "out.ratings": "% bip weighted\n1 2 5\n2 3 1\n",
    "train.tsv": "cat\tis\tanimal\ndog\tis\tanimal\ndog\tchases\tcat\n",
    "users.csv": USERS + "".join(f"{name},old,0,1,0,1\n" for name in BUYERS),
    "new-users.csv": USERS + "cy,new,1,0,0,1\n",
    "returns.csv": "src,dst\nann,lamp\n",
}
TABLES = {
    "new.parquet": {"src": ["bo"], "dst": ["fay"]},
    "orders/1.parquet": {"src": BUYERS, "dst": ["lamp", *BUYERS[1:]], "price": [9.5] * 32},
    "orders/today/2.parquet": {"src": ["cy"], "dst": ["rug"], "price": [75.0]},
}
# What a page takes for granted, besides those files.
BEFORE = {
    "format.md": ["graphmill build edges.csv -o graph"],
    "steps.md": [
        "graphmill build edges.csv -o graph",
        "graphmill run jobs/minibatches.toml",
    ],
    "training.md": ["graphmill run jobs/shop.toml"],
    "updates.md": ["graphmill build edges.csv -o graph", "graphmill run shop.toml"],
}
# These need DGL, a bucket, or arrays of the reader's own. Other tests make the same calls.
FRAGMENTS = ("dgl.", "moved =", 'graph = graphmill.load("s3:')


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def shell(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for name, columns in TABLES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name)
    (tmp_path / "soc-Epinions1.txt.gz").write_bytes(gzip.compress(b"# Nodes: 2\n0\t1\n"))
    (tmp_path / "shop.toml").write_text(dict(blocks(ROOT / "docs/training.md"))["toml"])
    for folder in ("jobs", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    environment["PYTHONPATH"] = str(ROOT / "python")

    def run(line, text=None):
        """Each example stands alone, so it may find its folder taken by an earlier one."""
        output = re.search(r"^graphmill (?:build|export) .*-o (\S+)", line)
        if output and "--print-job" not in line:
            shutil.rmtree(tmp_path / output[1], ignore_errors=True)
        line = re.sub(r"^(graphmill follow \S+ \S+/)(?! --once)", r"\1 --once", line)
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "timeout": 120}
        done = subprocess.run(line, shell=True, input=text, text=True, check=False, **options)
        assert done.returncode == 0 and "error" not in done.stderr, f"{line}\n{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, shell, tmp_path):
    for line in BEFORE.get(page.name, []):
        shell(line)
    for language, text in blocks(page):
        if language == "sh":
            for line in re.findall(r"^(?:graphmill|printf) .*", text, re.MULTILINE):
                shell(line)
        elif language == "toml":
            (tmp_path / "shown.toml").write_text(text)
            command = "update shop --changes" if "[[add]]" in text else "run"
            shell(f"graphmill {command} shown.toml")
        elif language == "python" and "pyg" in text and not find_spec("torch_geometric"):
            continue  # CI runs these pages again where it is installed.
        elif language == "python" and not text.startswith(FRAGMENTS):
            printed = shell(f"{sys.executable} -B -", text)
            assert all(line in printed for line in re.findall(r"print.*  # (.*)", text))
        elif language == "console" and page.name == "follow.md":
            commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
            assert shell(" && ".join(commands)).endswith(re.split(r"\$ .*\n", text)[-1])
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"


def test_every_command_has_examples_that_run(shell):
    commands = re.findall(r"^  ([a-z]+)  ", shell("graphmill --help"), re.MULTILINE)
    assert {"build", "follow", "completions"} < set(commands)
    for command in commands[: commands.index("help")]:
        examples = shell(f"graphmill {command} --help").partition("Examples:\n")[2].splitlines()
        assert examples, command
        for line in examples:
            shell(line.strip())


def test_bash_completes_a_flag(shell):
    script = shell("graphmill completions bash")
    ask = "COMP_WORDS=(graphmill build --undi); COMP_CWORD=2; _graphmill graphmill --undi build"
    assert shell("bash", f"{script}\n{ask}; echo $COMPREPLY") == "--undirected\n"
