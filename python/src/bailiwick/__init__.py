"""A client for Bailiwick. `Client` blocks and `AsyncClient` is awaited; both have the same methods."""

from bailiwick._client import AsyncClient, Client
from bailiwick.errors import (
    BailiwickError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NetworkError,
    NotFoundError,
    QuarantinedError,
    RateLimitedError,
    ServerError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)

__all__ = [
    "AsyncClient",
    "BailiwickError",
    "Client",
    "ConflictError",
    "ForbiddenError",
    "InvalidError",
    "NetworkError",
    "NotFoundError",
    "QuarantinedError",
    "RateLimitedError",
    "ServerError",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
]
