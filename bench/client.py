"""A minimal HTTP/1.1 client. The usual ones take longer over a request than the server does."""

import socket
import time
from typing import Any

import orjson

from bench import BenchError

TIMEOUT_S = 600
# Servers drop idle connections, and a write that may have arrived cannot safely be sent again.
IDLE_S = 5


class HttpError(BenchError):
    def __init__(self, request: str, status: int, body: bytes) -> None:
        super().__init__(f"{request} answered {status}: {body[:500].decode(errors='replace')}")
        self.status = status


class Client:
    """JSON requests, one at a time, on one kept-alive loopback connection."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._connect()

    def _connect(self) -> None:
        self._socket = socket.create_connection(("127.0.0.1", self._port), TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = b""
        self._used_at = time.monotonic()

    def close(self) -> None:
        self._socket.close()

    def call(self, method: str, path: str, token: str, body: object) -> Any:
        payload = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        answer = self.exchange(method, path, f"Authorization: Bearer {token}", payload)
        return orjson.loads(answer) if answer else None

    def exchange(self, method: str, path: str, credential: str, payload: bytes) -> bytes:
        status, answer = self.send(method, path, credential, payload)
        if status != 200:
            raise HttpError(f"{method} {path}", status, answer)
        return answer

    def send(self, method: str, path: str, credential: str, payload: bytes) -> tuple[int, bytes]:
        """Gives any status. `credential` is a whole header."""
        if time.monotonic() - self._used_at > IDLE_S:
            self.close()
            self._connect()
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{self._port}\r\n{credential}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n"
        )
        self._socket.sendall(head.encode() + payload)
        status, answer = self._response()
        self._used_at = time.monotonic()
        return status, answer

    def _response(self) -> tuple[int, bytes]:
        head = self._until(b"\r\n\r\n").lower()
        status = int(head[9:12])
        if status == 204:
            return status, b""
        _, sized, rest = head.partition(b"\r\ncontent-length:")
        if sized:
            return status, self._take(int(rest.partition(b"\r\n")[0]))
        if b"chunked" not in head:
            raise BenchError(f"a response with status {status} does not give its length")
        chunks = []
        while size := int(self._until(b"\r\n"), 16):
            chunks.append(self._take(size + 2)[:size])
        self._until(b"\r\n")
        return status, b"".join(chunks)

    def _until(self, end: bytes) -> bytes:
        while end not in self._buffer:
            self._receive()
        found, _, self._buffer = self._buffer.partition(end)
        return found

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._receive()
        found, self._buffer = self._buffer[:size], self._buffer[size:]
        return found

    def _receive(self) -> None:
        received = self._socket.recv(65_536)
        if not received:
            raise BenchError("the server closed the connection")
        self._buffer += received
