"""These tests run under `scripts/with-bucket`."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

PROGRAM = Path(os.environ["GRAPHMILL"]).absolute()
assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")


class Lake:
    """A folder on disk, and one in the bucket, which commands call `@`."""

    def __init__(self, folder):
        self.folder = folder
        self.key = f"lake/{uuid.uuid4().hex}"
        self.url = f"s3://{self.key}"
        keys = {"access_key": "dummykey", "secret_key": "dummysecret", "region": "us-east-1"}
        self.s3 = fs.S3FileSystem(**keys, endpoint_override=os.environ["AWS_ENDPOINT_URL"])

    def start(self, line, **variables):
        words = [PROGRAM, *line.replace("@/", f"{self.url}/").split()]
        variables = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, cwd=self.folder, env=variables, **pipes)

    def run(self, line, code=0, **variables):
        """What it printed; or its error, if it must fail."""
        with self.start(line, **variables) as job:
            try:
                printed, error = job.communicate(timeout=200)
            finally:
                job.kill()
        assert job.returncode == code, f"{line}\n{error}"
        return error if code else printed

    def put(self, name, contents):
        """Writes a file to both folders."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, dict):
            pq.write_table(pa.table(contents), path)
        else:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        with self.s3.open_output_stream(f"{self.key}/{name}", compression=None) as copy:
            copy.write(path.read_bytes())

    def names(self, name):
        selector = fs.FileSelector(f"{self.key}/{name}", recursive=True, allow_not_found=True)
        files = (it.path for it in self.s3.get_file_info(selector) if it.is_file)
        return {path.removeprefix(f"{self.key}/{name}/") for path in files}

    def read(self, name):
        with self.s3.open_input_stream(f"{self.key}/{name}", compression=None) as file:
            return file.read()

    def download(self, name, to):
        for file in self.names(name):
            (self.folder / to / file).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / to / file).write_bytes(self.read(f"{name}/{file}"))

    def require_same(self, name):
        """The graph of this name has the same files in both, and in the bucket nothing else."""
        there = json.loads(self.read(f"{name}/manifest.json"))
        here = json.loads((self.folder / name / "manifest.json").read_text())
        assert [it["files"] for it in there["parts"]] == [it["files"] for it in here["parts"]]
        assert [*there.get("files", {}).values()] == [*here.get("files", {}).values()]
        listed = {f"{it['path']}/{file}" for it in there["parts"] for file in it["files"]}
        assert self.names(name) == {*listed, *there.get("files", ()), "manifest.json", "run.json"}
        self.run(f"verify @/{name}")


@pytest.fixture
def lake(tmp_path):
    lake = Lake(tmp_path)
    lake.put("edges.csv", "src,dst\nann,bo\nann,cy\nbo,cy\ncy,dee\ndee,ann\neve,ann\n")
    lake.put("new.csv", "src,dst\nbo,fay\n")
    return lake


@pytest.fixture
def large(lake):
    """With `large.parquet`, whose weights take two parts of an upload, and `large` built on disk."""
    random = np.random.default_rng(1)
    src, dst = random.integers(20_000, size=(2, 1_200_000))
    lake.put("large.parquet", {"src": src, "dst": dst, "weight": random.random(len(src))})
    lake.run("build large.parquet -o large")
    return lake
