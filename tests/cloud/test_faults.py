"""A store that fails, writers that race, and jobs that are killed."""

import itertools
import os
import signal
import threading

import pytest
from proxy import proxy

BUILD = "build @/large.parquet -o @/large"


def is_commit(request):
    is_staged = "/data-" in request.path
    return request.command == "PUT" and request.path.endswith("/manifest.json") and not is_staged


def test_passing_faults_change_nothing(large):
    turns, faults = itertools.count(), itertools.cycle([500, 503])
    stalls = iter(["stall"] * 2)

    def choose(request):
        turn = next(turns) % 6
        if turn == 0:
            return next(faults)
        if "Range" in request.headers:
            return {2: "cut", 4: next(stalls, None) if turn == 4 else None}.get(turn)
        return "lose" if turn == 3 and "partNumber" in request.path else None

    with proxy(choose) as server:
        large.run(BUILD, AWS_TIMEOUT="2s", **server.variables)
    large.require_same("large")


def test_a_lost_reply_to_the_commit_is_no_failure(lake):
    for line in "build edges.csv -o AT/g", "update AT/g --add new.csv":
        once = iter(["lose"])
        with proxy(lambda it, once=once: next(once, None) if is_commit(it) else None) as server:
            lake.run(line.replace("AT", "@"), **server.variables)
        assert next(once, None) is None
        lake.run(line.replace("AT", "."))
    assert lake.run("dump @/g") == lake.run("dump g")


def test_a_failed_job_aborts_its_uploads_and_leaves_nothing(large):
    aborted = []

    def choose(request):
        aborted.extend(
            [request.path] * (request.command == "DELETE" and "uploadId" in request.path)
        )
        return 403 if "partNumber=2" in request.path else None

    with proxy(choose) as server:
        assert "denied" in large.run(BUILD, 1, **server.variables)
    assert aborted
    assert not large.names("large")


@pytest.mark.parametrize(
    ("choose", "cause"),
    [
        (lambda _: 403, "access is denied"),
        (lambda it: 403 if it.command == "PUT" else None, "access is denied"),
        (lambda it: "accept" if it.command == "PUT" else None, "conditional puts"),
    ],
)
def test_an_unfit_store_is_refused_before_any_input_is_read(lake, choose, cause):
    with proxy(choose) as server:
        error = lake.run("build absent.csv -o @/g", 1, **server.variables)
    assert cause in error and "dummy" not in error


def test_a_missing_bucket_is_named(lake):
    assert "bucket does not exist" in lake.run("build edges.csv -o s3://absent/g", 1)
    assert "bucket does not exist" in lake.run("build s3://absent/edges/ -o g", 1)
    assert "does not exist" in lake.run("build edges.csv -o g --checkpoint s3://absent/saved", 1)


def test_an_input_that_changes_fails_the_job(lake):
    def replace(request):
        if "Range" in request.headers:
            lake.put("edges.csv", (lake.folder / "edges.csv").read_text().replace("ann", "amy"))

    with proxy(replace) as server:
        assert "changed" in lake.run("build @/edges.csv -o g", 1, **server.variables)


def test_of_two_writers_the_later_is_told_that_it_lost(lake):
    lake.run("build edges.csv -o @/g")
    lake.put("other.csv", "src,dst\nbo,gus\n")

    def overtake(request):
        if is_commit(request):
            lake.run("update @/g --add other.csv")

    with proxy(overtake) as server:
        assert "another job changed" in lake.run("update @/g --add new.csv", 1, **server.variables)
    edges = lake.run("dump @/g")
    assert "gus" in edges and "fay" not in edges
    assert len({name.split("/")[0] for name in lake.names("g") if "/" in name}) == 2


def test_compact_removes_a_dead_jobs_objects_and_spares_a_living_ones(lake):
    short = {"GRAPHMILL_TEST_LEASE": "4s"}
    lake.run("build edges.csv -o @/g")
    before = lake.names("g")
    lake.run("update @/g --add new.csv", -9, GRAPHMILL_TEST_FAULT="kill swap 0")
    assert lake.names("g") > before
    lake.run("compact @/g", **short)
    assert lake.names("g") == before

    def compact(request):
        if request.command == "PUT" and request.path.endswith("previous.json"):
            lake.run("compact @/g", **short)

    with proxy(compact) as server:
        lake.run("update @/g --add new.csv", **short, **server.variables)
    assert "fay" in lake.run("dump @/g")


def test_a_job_that_was_taken_for_dead_does_not_commit(lake):
    lake.run("build edges.csv -o @/g")
    with lake.start("update @/g --add new.csv", GRAPHMILL_TEST_FAULT="freeze swap 0") as frozen:
        try:
            os.waitpid(frozen.pid, os.WUNTRACED)
            lake.run("compact @/g", GRAPHMILL_TEST_LEASE="1s")
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert "removed what it wrote" in frozen.communicate(timeout=60)[1]
    lake.run("verify @/g")


def test_a_commit_that_arrives_after_compact_took_its_job_for_dead_fails(lake):
    lake.run("build edges.csv -o @/g")

    def delay(request):
        if is_commit(request):
            lake.run("compact @/g", GRAPHMILL_TEST_LEASE="100ms")

    with proxy(delay) as server:
        error = lake.run("build new.csv -o @/g --overwrite", 1, **server.variables)
    assert "removed what it wrote" in error
    lake.run("verify @/g")


def test_a_living_job_commits_after_compact_has_removed_a_dead_one(lake):
    short = {"GRAPHMILL_TEST_LEASE": "4s"}
    lake.run("build edges.csv -o @/g")
    lake.run("update @/g --add edges.csv", -9, GRAPHMILL_TEST_FAULT="kill swap 0")
    commits = itertools.count()

    def delay(request):
        if is_commit(request) and next(commits) == 0:
            lake.run("compact @/g", **short)

    with proxy(delay) as server:
        lake.run("update @/g --add new.csv", **short, **server.variables)
    assert next(commits) == 2
    assert "fay" in lake.run("dump @/g")


def test_compact_removes_what_a_killed_first_build_left(lake):
    lake.run("build edges.csv -o @/g", -9, GRAPHMILL_TEST_FAULT="kill manifest 0")
    assert lake.names("g")
    lake.run("compact @/g", GRAPHMILL_TEST_LEASE="1s")
    assert not lake.names("g")
    assert "not a graphmill output" in lake.run("compact @/g", 1)


def test_a_follower_does_not_build_on_anothers_commit(lake):
    lake.run("build edges.csv -o @/g --duplicates count")
    with lake.start("follow @/g @/incoming --fold-changes 1") as follower:
        try:
            follower.stdout.readline()
            lake.run("update @/g --add new.csv")
            lake.put("incoming/1.csv", "+,bo,fay\n")
            assert "another job changed" in follower.communicate(timeout=60)[1]
        finally:
            follower.kill()
    assert "bo,fay,1" in lake.run("dump @/g")


def test_an_interrupted_job_stops_waiting_for_a_silent_store(lake):
    asked = threading.Event()
    with (
        proxy(lambda _: asked.set() or "stall") as server,
        lake.start("build edges.csv -o @/g", **server.variables) as job,
    ):
        try:
            assert asked.wait(60)
            job.terminate()
            assert "interrupted" in job.communicate(timeout=60)[1]
        finally:
            job.kill()
