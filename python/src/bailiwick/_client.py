"""The two clients: how they are set up, act for users and are closed."""

import os
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from typing import Self, TypedDict, Unpack

import httpx

from bailiwick._api import Api
from bailiwick._connection import Connection, base_url
from bailiwick._modes import Awaiting, Blocking, Mode
from bailiwick._session import Session, User

Token = str | Callable[[], str]


class Options(TypedDict, total=False):
    timeout: float
    """Seconds to wait for a connection, and for each part of an answer; 120 by default."""
    retries: int
    """Further attempts, where they are safe; 3 by default."""
    allow_plain_http: bool
    """Allows an `http` URL on another machine."""


class _Client(Api[Mode]):
    def __init__(self, mode: Mode, url: str | None, token: Token | None, options: Options) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"unknown option: {', '.join(sorted(unknown))}")
        # Only an omitted value falls back: a user's empty token must not become the application's own.
        address = os.environ.get("BAILIWICK_URL", "http://127.0.0.1:7878") if url is None else url
        given = os.environ.get("BAILIWICK_TOKEN") if token is None else token
        if not given:
            raise ValueError("token: pass one, or set BAILIWICK_TOKEN; `bailiwick token` prints one")
        base = base_url(address, allow_plain_http=options.get("allow_plain_http", False))
        connection = Connection(mode, base, options.get("timeout", 120.0), options.get("retries", 3))
        super().__init__(Session(connection, given if callable(given) else lambda: given))

    def as_user(self, subject: str, *, groups: Iterable[str] = ()) -> Self:
        """A client that acts for a user, given by bare id. This client's token needs the `delegate` role.

        It is cheap: it shares this client's connections, and users' tokens are kept and renewed.
        """
        if self._session.user is not None:
            raise ValueError("this client acts for a user already; call as_user on the delegate's")
        if isinstance(groups, str):
            raise TypeError("groups: give a list of names")
        client = copy(self)
        client._session = replace(self._session, user=User(subject, tuple(groups)))
        return client

    def __repr__(self) -> str:
        user = self._session.user
        acting = f" as {user.subject!r}" if user else ""
        return f"<{type(self).__name__} for {self._session.connection.url}{acting}>"


class Client(_Client[Blocking]):
    """A blocking client, which threads may share.

    `url` and `token` default to `BAILIWICK_URL` and `BAILIWICK_TOKEN`. A function as `token` is asked before
    every request. For a proxy or a private certificate authority, pass an `httpx.HTTPTransport`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: Token | None = None,
        *,
        transport: httpx.BaseTransport | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(Blocking(transport or httpx.HTTPTransport()), url, token, options)

    def close(self) -> None:
        """Close the connections. A client from `as_user` leaves that to the one that it came from."""
        if self._session.user is None:
            self._mode.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client[Awaiting]):
    """`Client` for asyncio: await its methods, and iterate its lists with `async for`."""

    def __init__(
        self,
        url: str | None = None,
        token: Token | None = None,
        *,
        transport: httpx.AsyncBaseTransport | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(Awaiting(transport or httpx.AsyncHTTPTransport()), url, token, options)

    async def close(self) -> None:
        """Close the connections. A client from `as_user` leaves that to the one that it came from."""
        if self._session.user is None:
            await self._mode.transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


ClientSource = Client | Callable[[], Client]
"""A client, or a function that gives the present user's."""


def client_of(source: ClientSource) -> Client:
    client = source() if callable(source) else source
    if not isinstance(client, Client):
        raise TypeError(f"expected a bailiwick.Client, also for async use, not {type(client).__name__}")
    return client
