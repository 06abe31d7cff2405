"""Jobs that read and write a bucket give what they give on a disk."""

import gzip
import importlib
import json
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from proxy import proxy

ROOT = Path(__file__).resolve().parents[2]


def test_two_encrypted_ranks_upload_parts_of_one_array(large):
    large.run("build @/large.parquet -o @/large --processes 2 --workers 1 --encrypt")
    large.require_same("large")
    assert json.loads(large.read("large/run.json"))["encrypted_links"]


def test_folders_and_globs_are_listed_as_on_a_disk(lake):
    lake.put("t/day=1/a b.csv", "src,dst\na,b\n")
    lake.put("t/day=2/b.csv.gz", gzip.compress(b"src,dst\nb,c\n"))
    lake.put("t/day=3/c.parquet", {"src": ["c"], "dst": ["d"]})
    lake.put("t/_SUCCESS", "done")
    lake.put("t2/other.csv", "src,dst\nx,y\n")
    for source, edges in ("t", 3), ("t/ --where day>1", 2), ("t/*/*.csv*", 2), ("t/day=[13]", 2):
        lake.run(f"build {source} -o g --overwrite --edge-ids")
        lake.run(f"build @/{source} -o @/g --overwrite --edge-ids")
        lake.require_same("g")
        assert len(lake.run("dump @/g").splitlines()) == 1 + edges
    lake.put("t/_delta_log/0.json", "{}")
    for source in "t", "t/day=1":
        assert "Delta" in lake.run(f"build @/{source} -o delta", 1)
    lake.run("build @/e*.csv -o beside")
    lake.put("v[2]/a.csv", "src,dst\nmeant,it\n")
    lake.put("v2/a.csv", "src,dst\nother,one\n")
    lake.run("build @/v[2]/ -o @/v[2]/g")
    assert "meant" in lake.run("dump @/v[2]/g")


def test_a_users_objects_are_never_replaced_or_removed(lake):
    lake.run("build edges.csv -o @/g")
    assert "already exists" in lake.run("build edges.csv -o @/g", 1)
    for name in "data-20260307-1772841600000000/a.csv", "lease":
        lake.put(f"raw/{name}", "mine")
        assert "is in the way" in lake.run("export @/g --to distdgl -o @/raw --overwrite", 1)
        lake.s3.delete_file(f"{lake.key}/raw/{name}")
    lake.put("raw/_SUCCESS", "")
    lake.run("export @/g --to distdgl -o @/raw")
    assert "_SUCCESS" in lake.names("raw")
    assert "is in the way" in lake.run("build edges.csv -o @/new.csv --overwrite", 1)
    assert "not a directory" in lake.run("build edges.csv -o g --checkpoint @/new.csv", 1)
    assert "is a folder" in lake.run("export @/g --to parquet -o @/raw --overwrite", 2)
    export = '[[export]]\nto = "parquet"\npath = "@/new.csv"\noverwrite = true'
    job = f'input.paths = ["s3a://{lake.key}/new.csv"]\n{export.replace("@", lake.url)}'
    lake.put("job.toml", job)
    assert "would replace the input" in lake.run("run job.toml -o g", 2)


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2@lake/g", "s3://lake/g?sig=hunter2", "s3:/lake/g", "s4://lake/g"]
)
def test_a_bad_url_is_refused_and_keeps_its_secret(lake, url):
    for line in "build URL -o g", "build edges.csv -o URL", "inspect URL", "run URL", "compact URL":
        error = lake.run(line.replace("URL", url), 1)
        assert "a URL" in error and "hunter2" not in error


def test_only_the_needed_columns_are_fetched(lake):
    rows = np.arange(20_000)
    lake.put(
        "wide.parquet", {"src": rows, "dst": rows, "photo": [np.random.bytes(1000) for _ in rows]}
    )
    with proxy(lambda _: None) as server:
        lake.run("build @/wide.parquet -o g", **server.variables)
    assert server.bytes_read < 2_000_000


def test_a_small_budget_fetches_parquet_once(large):
    with proxy(lambda _: None) as server:
        large.run(
            "build @/large.parquet -o @/large --workers 1 --memory 176MiB", **server.variables
        )
    assert server.bytes_read < 1.2 * (large.folder / "large.parquet").stat().st_size
    large.require_same("large")


@pytest.mark.parametrize("job", sorted(ROOT.glob("jobs/*.toml")), ids=lambda job: job.stem)
def test_a_shipped_job(lake, job):
    text = re.sub(r'"data/', f'"{job.parent}/data/', job.read_text())
    text = text.replace('"../out/', '"${TO}/')
    lake.put("job.toml", text)
    lake.run("run job.toml -o g --set TO=.")
    lake.run("run job.toml -o @/g --set TO=@/. --processes 2 --workers 1")
    lake.require_same("g")


def test_updates_are_undone_and_compacted(lake):
    lake.put("incoming/1.csv", "+,cy,gus\n")
    for at in ".", "@":
        lake.run(f"build {at}/edges.csv -o {at}/g --parts 2")
        lake.run(f"update {at}/g --add {at}/new.csv --key one")
        lake.run(f"update {at}/g --remove {at}/edges.csv")
        lake.run(f"rollback {at}/g")
        lake.run(f"follow {at}/g {at}/incoming --once --keep 5")
    assert lake.run("dump @/g") == lake.run("dump g")
    lake.download("g", "copy")
    for line in (
        "verify copy",
        "rollback copy",
        "rollback copy",
        "build new.csv -o copy --overwrite",
    ):
        lake.run(line)
    for at in ".", "@":
        assert json.loads(lake.run(f"compact {at}/g --renumber --json"))["generations_dropped"] == 3
        lake.run(f"build --from {at}/g -o {at}/again --parts 3")
    lake.require_same("g")
    lake.require_same("again")
    assert "dropped" in lake.run("rollback @/g", 2)


def test_exports(lake):
    lake.run("build edges.csv -o @/g --parts 2")
    for _ in range(2):
        for at in ".", "@":
            lake.run(f"export @/g --to parquet -o {at}/e.parquet --overwrite")
            lake.run(f"export @/g --to distdgl -o {at}/dgl --overwrite")
    files = {str(it.relative_to(lake.folder / "dgl")) for it in lake.folder.glob("dgl/**/*.*")}
    assert lake.names("dgl") == files
    for name in {"e.parquet"} | {f"dgl/{it}" for it in files - {"run.json", "export.json"}}:
        assert lake.read(name) == (lake.folder / name).read_bytes()


def test_a_killed_job_resumes_from_a_checkpoint_in_the_bucket(lake):
    build = "build @/edges.csv -o @/g --workers 2 --checkpoint @/saved"
    lake.run(build, -9, GRAPHMILL_TEST_FAULT="kill manifest 0")
    lake.run(build)
    assert json.loads(lake.read("g/run.json"))["resumed_stages"]
    assert not lake.names("saved")


def test_a_web_server_is_read_or_refused(lake):
    class Ranges(SimpleHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            path = Path(self.translate_path(self.path))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{path.stat().st_size}")
            self.send_header("Content-Length", last + 1 - first)
            self.send_header("Last-Modified", self.date_time_string(path.stat().st_mtime))
            self.end_headers()
            self.wfile.write(path.read_bytes()[first : last + 1])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=lake.folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/edges.csv"
        try:
            lake.run(f"build {url} -o @/g")
            assert "hunter2" not in lake.run(f"build {url}?signature=hunter2 -o other", 1)
        finally:
            server.shutdown()
    lake.run("build edges.csv -o g")
    lake.require_same("g")


def test_python_fetches_what_it_is_asked_for(lake, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("XDG_CACHE_HOME", str(lake.folder / "cache"))
    graphmill = importlib.import_module("graphmill")
    job = {"input": {"paths": [f"{lake.url}/edges.csv"]}, "step": [{"op": "components"}]}
    graph = graphmill.run(job | {"output": {"parts": 2}}, f"{lake.url}/g")
    assert len(graph.parts[1].indices) == graph.parts[1].num_edges
    assert len(list(lake.folder.glob("cache/graphmill/objects/*"))) == 1
    assert sorted(graph.neighbours("ann")) == ["bo", "cy"]
    assert sorted(graph.neighbours("ann", direction="in")) == ["dee", "eve"]
    assert graph.table("components").num_rows == 5


def test_the_manual(lake):
    lake.put("edges/1.csv", "src,dst\nann,bo\n")
    lines = re.findall(r"^\$ graphmill (.*)", (ROOT / "docs/cloud.md").read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        lake.run(line.replace("s3://lake", "@"))
