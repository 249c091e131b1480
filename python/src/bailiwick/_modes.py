"""One body for both clients.

Every operation is a coroutine. For `AsyncClient` it awaits the network. For `Client` the network calls block
instead, so the coroutine never suspends and one step runs it to its end, with no event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")


class Blocking:
    def __init__(self, transport: httpx.BaseTransport) -> None:
        self.transport = transport

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = self.transport.handle_request(request)
        try:
            response.read()
        finally:
            response.close()
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Awaiting:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self.transport = transport

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = await self.transport.handle_async_request(request)
        try:
            await response.aread()
        finally:
            await response.aclose()
        return response

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


Mode = TypeVar("Mode", bound=Blocking | Awaiting)
Mode_co = TypeVar("Mode_co", bound=Blocking | Awaiting, covariant=True)


class _In(Protocol[Mode_co]):
    @property
    def _mode(self) -> Mode_co: ...


def _finish(steps: Coroutine[Any, Any, T]) -> T:
    try:
        steps.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("a blocking call tried to suspend")


def _drain(items: AsyncGenerator[T, None]) -> Iterator[T]:
    try:
        while True:
            yield _finish(items.__anext__())
    except StopAsyncIteration:
        return
    finally:
        _finish(items.aclose())


class _Method:
    def __init__(self, function: Callable[..., Any], block: Callable[[Any], Any]) -> None:
        @wraps(function)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            return block(function(*args, **kwargs))

        self._functions: dict[type, Any] = {Blocking: blocking, Awaiting: function}
        self.__doc__ = function.__doc__

    def _bind(self, instance: _In[Any] | None) -> Any:
        return self if instance is None else self._functions[type(instance._mode)].__get__(instance)


class Operation(_Method, Generic[P, T]):
    """Decorates a method that `Client` calls and `AsyncClient` awaits."""

    def __init__(self, function: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        super().__init__(function, _finish)

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: _In[Blocking], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: _In[Awaiting], owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: _In[Any] | None, owner: type) -> Any:
        return self._bind(instance)


class Listing(_Method, Generic[P, T]):
    """Decorates a method that `Client` iterates with `for` and `AsyncClient` with `async for`."""

    def __init__(self, function: Callable[Concatenate[Any, P], AsyncGenerator[T, None]]) -> None:
        super().__init__(function, _drain)

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: _In[Blocking], owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, instance: _In[Awaiting], owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, instance: _In[Any] | None, owner: type) -> Any:
        return self._bind(instance)
