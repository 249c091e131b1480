"""What a call can raise. No error holds a token."""


class BailiwickError(Exception):
    """A request failed. The message says what happened and what to do."""

    status: int | None = None
    code: str | None = None
    """The server's own, such as `not_found`; `None` if the answer came from something else, like a proxy."""
    request_id: str | None = None
    """Finds the request in the audit trail."""
    retry_after: float | None = None
    """In seconds."""
    maybe_applied: bool = False
    """The request was a write that may have been carried out all the same. Look before sending it again."""


class InvalidError(BailiwickError):
    """400: the request is malformed."""


class UnauthenticatedError(BailiwickError):
    """401: the credential is not valid, or its subject was deactivated or erased."""


class ForbiddenError(BailiwickError):
    """403: the caller lacks the role or the right."""


class NotFoundError(BailiwickError):
    """404: the record is missing or hidden."""


class ConflictError(BailiwickError):
    """409: the record is at another version."""


class TooLargeError(BailiwickError):
    """413: the request is past a limit."""


class RateLimitedError(BailiwickError):
    """429, also after the retries."""


class ServerError(BailiwickError):
    """The server, or something in front of it, failed."""


class UnavailableError(ServerError):
    """503: something that the server depends on is down."""


class NetworkError(BailiwickError):
    """No whole answer came."""


class QuarantinedError(BailiwickError):
    """The write gate holds a put of the LangGraph store. The client's own writes answer with a `status`."""


BY_STATUS: dict[int, type[BailiwickError]] = {
    400: InvalidError,
    401: UnauthenticatedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    429: RateLimitedError,
    503: UnavailableError,
}
