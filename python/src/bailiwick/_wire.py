"""Turning a call into a request, and an answer into a value or an error."""

import json
import math
import struct
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any
from urllib.parse import quote

import httpx

from bailiwick.errors import BY_STATUS, BailiwickError, ServerError


class Effect(Enum):
    """What sending a request twice would do."""

    READ = auto()
    IDEMPOTENT = auto()
    ONCE = auto()

    @classmethod
    def write(cls, *, idempotent: bool) -> "Effect":
        return cls.IDEMPOTENT if idempotent else cls.ONCE


@dataclass(slots=True)
class Call:
    effect: Effect
    method: str
    path: Sequence[str]
    """The segments after `/v1`."""
    body: object = None
    query: Mapping[str, object] = field(default_factory=dict)
    if_version: int | None = None

    def target(self) -> str:
        path = "/v1/" + "/".join(map(_segment, self.path))
        given = [(name, value) for name, value in self.query.items() if value is not None]
        pairs = [f"{quote(name, safe='')}={quote(_parameter(value), safe='')}" for name, value in given]
        return f"{path}?{'&'.join(pairs)}" if pairs else path


def _segment(text: str) -> str:
    if not text:
        raise ValueError("an id must not be empty")
    # Dots too, or `..` would climb the path.
    return quote(text, safe="").replace(".", "%2E")


def _parameter(value: object) -> str:
    if isinstance(value, datetime):
        return _time(value)
    return value if isinstance(value, str) else encode(value)


def _time(value: datetime) -> str:
    if value.utcoffset() is None:
        raise ValueError(f"the time {value} has no time zone; give it one, such as datetime.UTC")
    return value.isoformat()


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return _time(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


def packed(item: Mapping[str, Any]) -> Mapping[str, Any]:
    """A record or a search with its vectors as base64, which is far quicker to write and to read."""
    fields = dict(item)
    if isinstance(chunks := fields.get("chunks"), list | tuple):
        fields["chunks"] = [packed(chunk) if isinstance(chunk, Mapping) else chunk for chunk in chunks]
    if (vector := fields.get("vector")) is not None:
        numbers = vector.tolist() if hasattr(vector, "tolist") else vector
        # What is no vector goes as it is, and is refused with the cause.
        with suppress(TypeError, OverflowError, struct.error):
            if isinstance(numbers, list | tuple) and math.isfinite(sum(numbers)):
                fields["vector"] = b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()
    return fields


def decode(content: bytes, call: Call) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        error = ServerError("the answer is not JSON; is the URL that of a Bailiwick server?")
        error.maybe_applied = call.effect is not Effect.READ
        raise error from None


def refusal(response: httpx.Response) -> BailiwickError:
    status = response.status_code
    try:
        stated = json.loads(response.content)["error"]
        code, message = str(stated["code"]), str(stated["message"])
    except (ValueError, LookupError, TypeError):
        # A proxy's page is not quoted, as it may repeat the request's headers.
        code, message = None, f"something other than Bailiwick answered with status {status}; check the URL"
    error = BY_STATUS.get(status, ServerError if status >= 500 else BailiwickError)(message)
    error.status, error.code = status, code
    error.request_id = response.headers.get("x-request-id")
    error.retry_after = _seconds(response.headers.get("retry-after", ""))
    return error


def _seconds(retry_after: str) -> float | None:
    with suppress(ValueError):
        seconds = float(retry_after)
        return max(0.0, seconds) if math.isfinite(seconds) else None
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
