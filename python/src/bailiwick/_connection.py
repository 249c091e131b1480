"""Sending a request, and sending it again only where that is safe."""

import ipaddress
import random
import re
from itertools import count
from typing import Generic

import httpx

from bailiwick._modes import Mode
from bailiwick._wire import Call, Effect, encode, refusal
from bailiwick.errors import BailiwickError, NetworkError

FIRST_WAIT_S = 0.2
LONGEST_WAIT_S = 30.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TOKEN = re.compile(r"[!-~]+")


def base_url(text: str, *, allow_plain_http: bool) -> httpx.URL:
    """No refusal quotes the URL, which may hold a password or be a misplaced token."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise ValueError("url: write it as https://HOST[:PORT][/PATH], with no password or query")
    if url.scheme == "http" and not (allow_plain_http or _is_loopback(url.host)):
        raise ValueError("url: plain HTTP would expose the token; use https, or pass allow_plain_http=True")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection(Generic[Mode]):
    def __init__(self, mode: Mode, url: httpx.URL, timeout: float, retries: int) -> None:
        self.mode = mode
        self.url = url
        self._prefix = url.raw_path.rstrip(b"/")
        self._timeout = httpx.Timeout(timeout).as_dict()
        self._retries = retries

    async def send(self, call: Call, token: str) -> bytes:
        request = self._request(call, token)
        maybe_applied = False
        for attempt in count():
            error: BailiwickError
            try:
                response = await self.mode.send(request)
            except httpx.RequestError as cause:
                # Its text can quote what the other end sent, and so an echo of the token.
                reason = f"{type(cause).__name__}: {cause}".replace(token, "[token]")
                error = NetworkError(f"no answer from {self.url} ({reason})")
                passing, unapplied = True, isinstance(cause, _NEVER_SENT)
            else:
                if response.is_success:
                    return response.content
                error, status = refusal(response), response.status_code
                passing = status in (429, 502, 503, 504) and error.code != "tenant_too_large"
                # Only the server's own 503 promises that nothing was written.
                unapplied = status < 500 or (status == 503 and error.code is not None)
            maybe_applied |= not unapplied and call.effect is not Effect.READ
            safe = unapplied or call.effect is not Effect.ONCE
            asked = error.retry_after or 0.0
            if not (passing and safe and attempt < self._retries and asked <= LONGEST_WAIT_S):
                break
            backoff = min(FIRST_WAIT_S * 2 ** min(attempt, 10), LONGEST_WAIT_S)
            await self.mode.sleep(asked + backoff * random.uniform(0.5, 1))
        error.maybe_applied = maybe_applied
        raise error

    def _request(self, call: Call, token: str) -> httpx.Request:
        # The HTTP library would refuse it too, but in words that quote it.
        if not _TOKEN.fullmatch(token):
            raise ValueError("token: it is empty, or holds a space, a line break or other than ASCII")
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        if call.if_version is not None:
            headers["if-match"] = f'"{call.if_version:d}"'
        return httpx.Request(
            call.method,
            self.url.copy_with(raw_path=self._prefix + call.target().encode()),
            headers=headers,
            content=None if call.body is None else encode(call.body).encode(),
            extensions={"timeout": self._timeout},
        )
