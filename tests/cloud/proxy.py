"""A proxy on loopback, before the test's own S3 server, that breaks the requests it is told to."""

import os
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DENIAL = b"<Error><Code>AccessDenied</Code><Message>No.</Message><Echo>dummykey</Echo></Error>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.choose(self)
        if isinstance(fault, int):
            return self.reply(fault, [("Content-Length", len(DENIAL))], DENIAL)
        if fault == "stall":
            time.sleep(3)
            self.close_connection = True
            return None
        store = HTTPConnection(os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"))
        store.request(self.command, self.path, body, dict(self.headers))
        answer = store.getresponse()
        body = answer.read()
        store.close()
        self.server.bytes_read += len(body)
        headers = [it for it in answer.getheaders() if it[0] != "Transfer-Encoding"]
        if answer.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(body)))
        if fault == "accept":
            return self.reply(200, [("Content-Length", 0), ("ETag", '"0"')], b"")
        self.close_connection = fault in ("cut", "lose")
        if fault != "lose":
            self.reply(answer.status, headers, body[: len(body) // 2] if fault == "cut" else body)
        return None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def reply(self, status, headers, body):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    bytes_read = 0


@contextmanager
def proxy(choose):
    """`choose` gives a request's fault: a status, `stall`, `cut`, `lose` (the reply), `accept`, or None."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.choose = choose
        server.variables = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
