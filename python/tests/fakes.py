"""Stand-ins on loopback: for a model's API, and for a network that fails."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx


@contextmanager
def json_service(answer: Callable[[Any], object]) -> Iterator[str]:
    """Answers every POST, and gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            body = json.dumps(answer(asked)).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{service.server_port}/v1"
        finally:
            service.shutdown()


Fault = httpx.Response | httpx.RequestError


class Faulty(httpx.HTTPTransport):
    """Reaches the real server, but the next requests meet `faults`. A `ReadError` loses only the answer."""

    def __init__(self) -> None:
        super().__init__()
        self.faults: list[Fault] = []
        self.paths: list[str] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        self.paths.append(request.url.raw_path.decode())
        if not self.faults:
            return super().handle_request(request)
        fault = self.faults.pop(0)
        if isinstance(fault, httpx.Response):
            return fault
        if isinstance(fault, httpx.ReadError):
            super().handle_request(request).read()
        raise fault
