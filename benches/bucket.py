"""A build from bucket to bucket, and what encrypted links cost. Run it under scripts/with-bucket."""

import argparse
import os
import shutil
import socket
import socketserver
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import workloads
from harness import BINARY, CACHE, measure
from pyarrow import fs

LATENCY = 0.030
STORE = ("127.0.0.1", int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]))
METHODS = (b"GET /", b"HEAD /", b"PUT /", b"POST /", b"DELETE /")


def relay(source: socket.socket, target: socket.socket) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while piece := source.recv(1 << 20):
            if piece.startswith(METHODS):
                time.sleep(LATENCY)
            target.sendall(piece)
        target.shutdown(socket.SHUT_WR)


class Distant(socketserver.BaseRequestHandler):
    """Passes a connection on to the store, and holds each request back."""

    def handle(self) -> None:
        with socket.create_connection(STORE) as store:
            threading.Thread(target=relay, args=(self.request, store), daemon=True).start()
            relay(store, self.request)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=workloads.FILES)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    proxy = Proxy(("127.0.0.1", 0), Distant)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    endpoint = os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{proxy.server_address[1]}"
    s3 = fs.S3FileSystem(
        access_key="dummykey",
        secret_key="dummysecret",
        region="us-east-1",
        endpoint_override=endpoint,
    )
    for name in arguments.names:
        source = workloads.ensure(name, 21, CACHE)
        key = f"lake/{source.name}"
        fs.copy_files(str(source), key, destination_filesystem=s3)
        times: dict[str, list[float]] = {}
        for _ in range(arguments.runs):
            folder = Path(tempfile.mkdtemp())
            build = [BINARY, "build", "--parts", 4, "--overwrite", "--temp-dir", folder]
            local = [*build, source, "-o", folder / "graph"]
            ranks = [*local, "--processes", 2, "--workers", 1]
            jobs = {"local": local, "two ranks": ranks, "encrypted": [*ranks, "--encrypt"]}
            jobs["bucket to bucket"] = [*build, f"s3://{key}", "-o", "s3://lake/graph"]
            for case, job in jobs.items():
                times.setdefault(case, []).append(measure(*job).seconds)
            started = time.perf_counter()
            fs.copy_files(key, str(folder / "input"), source_filesystem=s3, chunk_size=64 << 20)
            fs.copy_files(str(folder / "graph"), "lake/copy", destination_filesystem=s3)
            times.setdefault("copying", []).append(time.perf_counter() - started)
            shutil.rmtree(folder)
        print(name, *(f"{case}: {median(each):.2f} s" for case, each in times.items()), sep="; ")


if __name__ == "__main__":
    main()
