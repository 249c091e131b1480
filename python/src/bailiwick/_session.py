"""Whose token a request carries: the client's own, or a user's from token exchange."""

import threading
import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from bailiwick._connection import Connection
from bailiwick._modes import Mode
from bailiwick._wire import Call, Effect, decode
from bailiwick.errors import UnauthenticatedError

CACHED_USERS = 4096
RENEW_AT = 0.8
"""The share of its lifetime after which a user's token is exchanged anew."""


@dataclass(frozen=True)
class User:
    subject: str
    groups: tuple[str, ...]


class UserTokens:
    """By the delegate's token too, since a function may give another tenant's from call to call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tokens: OrderedDict[tuple[str, User], tuple[str, float]] = OrderedDict()

    def get(self, delegate: str, user: User) -> str | None:
        token, renew_at = self._tokens.get((delegate, user), (None, 0.0))
        # The wall clock, which unlike the monotonic one runs on while a machine sleeps.
        return token if time.time() < renew_at else None

    def put(self, delegate: str, user: User, token: str, lifetime: float) -> None:
        with self._lock:
            self._tokens[delegate, user] = token, time.time() + RENEW_AT * lifetime
            self._tokens.move_to_end((delegate, user))
            if len(self._tokens) > CACHED_USERS:
                self._tokens.popitem(last=False)

    def drop(self, delegate: str, user: User) -> None:
        with self._lock:
            self._tokens.pop((delegate, user), None)


@dataclass(frozen=True, repr=False)
class Session(Generic[Mode]):
    connection: Connection[Mode]
    token: Callable[[], str]
    user: User | None = None
    user_tokens: UserTokens = field(default_factory=UserTokens)

    async def call(self, call: Call) -> Any:
        return decode(await self.send(call), call)

    async def pages(self, path: Sequence[str], query: Mapping[str, object]) -> AsyncGenerator[Any, None]:
        call = Call(Effect.READ, "GET", path, query=query)
        while True:
            page = await self.call(call)
            cursor = page.pop("next_cursor")
            yield page
            if cursor is None:
                return
            call = replace(call, query={**query, "cursor": cursor})

    async def send(self, call: Call) -> bytes:
        own, user = self.token(), self.user
        if user is None:
            return await self.connection.send(call, own)
        token = self.user_tokens.get(own, user) or await self._exchange(own, user)
        try:
            return await self.connection.send(call, token)
        except UnauthenticatedError:
            self.user_tokens.drop(own, user)
            # The user may have been erased meanwhile. Under a new token, a write would bring its data back.
            if call.effect is not Effect.READ:
                raise
        return await self.connection.send(call, await self._exchange(own, user))

    async def _exchange(self, own: str, user: User) -> str:
        body = {"subject": user.subject, "groups": user.groups}
        call = Call(Effect.READ, "POST", ["token", "exchange"], body)
        answer = decode(await self.connection.send(call, own), call)
        token: str = answer["access_token"]
        self.user_tokens.put(own, user, token, answer["expires_in"])
        return token


class Resource(Generic[Mode]):
    """A group of operations."""

    def __init__(self, session: Session[Mode]) -> None:
        self._session = session
        self._mode = session.connection.mode
