"""What is sent again, and under which token. The server is real; the network in front of it fails on cue."""

import asyncio
import time
import traceback
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest

import bailiwick
from bailiwick import AsyncClient, Client
from fakes import Fault, Faulty
from harness import Server, Tenant

EXCHANGE = "/v1/token/exchange"
LOST = httpx.ReadError("reset")


def refusal(status: int, code: str, retry_after: str = "") -> httpx.Response:
    body = {"error": {"code": code, "message": "no"}}
    return httpx.Response(status, json=body, headers={"retry-after": retry_after} if retry_after else {})


@pytest.fixture
def waits(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    asked: list[float] = []

    async def note(_: object, seconds: float) -> None:
        asked.append(seconds)

    monkeypatch.setattr("bailiwick._modes.Blocking.sleep", note)
    return asked


@pytest.fixture
def network(waits: list[float]) -> Faulty:
    return Faulty()


@pytest.fixture
def app(tenant: Tenant, network: Faulty) -> Iterator[Client]:
    with Client(tenant.url, tenant.delegate_key(), transport=network) as client:
        yield client


def count(client: Client) -> int:
    return len(list(client.memories.list()))


def test_a_write_that_was_not_applied_is_sent_again(app: Client, network: Faulty) -> None:
    network.faults = [
        httpx.ConnectError("refused"),
        refusal(429, "rate_limited"),
        refusal(503, "unavailable"),
    ]
    assert app.memories.add("once")["status"] == "stored"
    assert count(app) == 1


def test_a_write_that_may_have_been_applied_is_not(app: Client, network: Faulty) -> None:
    id = app.memories.add("first")["id"]
    writes: list[Callable[[], object]] = [
        lambda: app.memories.add("no key"),
        lambda: app.memories.add_many([{"text": "a", "key": "k"}, {"text": "b"}]),
        lambda: app.memories.update(id, if_version=1, text="second"),
        lambda: app.assertions.add(id, "is", 1, confidence=1),
        lambda: app.conversations.add([{"role": "user", "content": "yes"}], session="s"),
        lambda: app.conversations.add([{"role": "user", "content": "yes"}], offset=0),
        lambda: app.feedback({id: True}),
        lambda: app.memories.delete(id),
        lambda: app.delete_where(session="s"),
        lambda: app.erase("user:ana"),
        lambda: app.request("POST", "tasks", body={}),
    ]
    faults: list[Fault] = [LOST, httpx.ReadTimeout(""), httpx.Response(503), httpx.Response(504)]
    for write in writes:
        for fault in faults:
            network.faults, network.paths = [fault], []
            with pytest.raises(bailiwick.BailiwickError) as raised:
                write()
            assert (len(network.paths), raised.value.maybe_applied) == (1, True)


def test_reads_and_keyed_writes_outlast_a_lost_answer(app: Client, network: Faulty) -> None:
    network.faults = [LOST, httpx.Response(502)]
    assert app.memories.add("once", key="k")["status"] == "unchanged"
    network.faults = [LOST]
    app.conversations.add([{"role": "user", "content": "once"}], session="s", offset=0)
    network.faults = [LOST]
    assert len(app.search("once")["hits"]) == 2

    network.faults = [LOST, *[httpx.ConnectError("refused")] * 3]
    with pytest.raises(bailiwick.NetworkError) as raised:
        app.memories.add("twice", key="k")
    assert raised.value.maybe_applied, "by the first attempt"


def test_retry_after_is_honoured(app: Client, network: Faulty, waits: list[float]) -> None:
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=29), usegmt=True)
    network.faults = [refusal(429, "rate_limited", after) for after in ("7", date, "nan")]
    app.me()
    assert [7 <= waits[0] < 8, 15 < waits[1] < 30, 0 < waits[2] < 1] == [True] * 3

    network.faults = [refusal(429, "rate_limited", "3600")]
    with pytest.raises(bailiwick.RateLimitedError) as raised:
        app.me()
    assert (raised.value.retry_after, len(waits)) == (3600, 3)


def test_lasting_failures_end(app: Client, network: Faulty) -> None:
    network.faults = [refusal(503, "unavailable")] * 4
    with pytest.raises(bailiwick.UnavailableError) as raised:
        app.memories.add("x")
    assert (len(network.paths), raised.value.maybe_applied) == (4, False)
    for answer in (refusal(503, "tenant_too_large"), httpx.Response(200, text="<p>"), httpx.Response(307)):
        network.faults = [answer]
        with pytest.raises(bailiwick.BailiwickError):
            app.me()


def test_the_async_client_retries_too(server: Server) -> None:
    answers = [refusal(429, "rate_limited"), httpx.Response(200, json={"subject": "ana"})]
    client = AsyncClient(server.url, "token", transport=httpx.MockTransport(lambda _: answers.pop(0)))
    assert asyncio.run(client.me())["subject"] == "ana"


def test_a_users_token_is_kept_and_renewed(
    app: Client, network: Faulty, monkeypatch: pytest.MonkeyPatch
) -> None:
    for _ in range(3):
        with app.as_user("ana") as ana:
            assert ana.me()["subject"] == "ana"
    assert network.paths.count(EXCHANGE) == 1
    later = time.time() + 13 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    ana.me()
    assert network.paths.count(EXCHANGE) == 2
    with pytest.raises(bailiwick.ForbiddenError, match="may not add"):
        app.as_user("ana", groups=["hr"]).me()
    with pytest.raises(ValueError, match="already"):
        ana.as_user("bo")


def test_a_users_token_follows_the_delegates(server: Server) -> None:
    tenants = [server.tenant(), server.tenant()]
    keys = [tenant.delegate_key() for tenant in tenants]
    with Client(server.url, lambda: keys[0]) as app:
        assert app.as_user("ana").me()["tenant"] == tenants[0].name
        keys.pop(0)
        assert app.as_user("ana").me()["tenant"] == tenants[1].name


def test_a_write_is_not_carried_across_an_erasure(app: Client, admin: Client) -> None:
    ana, bo = app.as_user("ana"), app.as_user("bo")
    for name, user in (("ana", ana), ("bo", bo)):
        user.memories.add("before")
        admin.erase(f"user:{name}")
    with pytest.raises(bailiwick.UnauthenticatedError):
        ana.memories.add("under way")
    assert (count(ana), count(bo)) == (0, 0)


def test_a_revoked_key_ends_its_users(tenant: Tenant, app: Client) -> None:
    ana = app.as_user("ana")
    ana.me()
    tenant.run("key", "revoke", "app")
    with pytest.raises(bailiwick.UnauthenticatedError):
        ana.me()


def test_no_error_or_repr_shows_a_token(server: Server, network: Faulty) -> None:
    secret = "-".join(["not", "for", "logs"])
    client = Client(server.url, secret, transport=network, retries=0)
    network.faults = [httpx.Response(502, text=secret), httpx.RemoteProtocolError(f"illegal line {secret}")]
    attempts: list[Callable[[], object]] = [
        *[client.me] * 3,
        Client(server.url, f"{secret}\n", transport=network).me,
        lambda: Client(secret, server.url, transport=network),
        lambda: Client(server.url.replace("//", f"//ana:{secret}@"), "token", transport=network),
    ]
    for attempt in attempts:
        with pytest.raises((bailiwick.BailiwickError, ValueError)) as raised:
            attempt()
        assert secret not in "".join(traceback.format_exception(raised.value)) + repr(vars(raised.value))
    assert secret not in repr([client, vars(client), vars(client.as_user("ana"))])


def test_unsafe_settings_are_refused(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    seen: list[str] = []

    def answer(request: httpx.Request) -> httpx.Response:
        seen.append(f"{request.url} {request.headers['authorization']}")
        return httpx.Response(200, json={})

    mock = httpx.MockTransport(answer)
    monkeypatch.setenv("BAILIWICK_URL", "http://memory.invalid/behind/")
    monkeypatch.setenv("BAILIWICK_TOKEN", "own")
    with pytest.raises(ValueError, match="plain HTTP"):
        Client(transport=mock)
    with pytest.raises(ValueError, match="token"):
        Client(server.url, "", transport=mock)
    with pytest.raises(TypeError, match="retry"):
        Client(server.url, transport=mock, retry=0)  # type: ignore[call-arg]
    Client(transport=mock, allow_plain_http=True).me()
    assert seen == ["http://memory.invalid/behind/v1/me Bearer own"]
