"""Each operation of the client, against the real server."""

import asyncio
import json
from array import array
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, assert_type

import httpx
import pytest

import bailiwick
from bailiwick import AsyncClient, Client, answers, requests
from fakes import Faulty
from harness import Server, Tenant, serve

AWKWARD = ["a/b", "..", ".", "a b+c", "x?y=1&z#f", "%2F", "*", 'q"\\', "naïve 猫"]


def texts(client: Client, query: str) -> list[str]:
    return sorted(hit["text"] for hit in client.search(query)["hits"])


def test_a_memory_is_written_changed_shared_and_deleted(ana: Client, bo: Client) -> None:
    when = datetime(2031, 5, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    id = ana.memories.add("I prefer tea.", metadata={"a": 1, "b": 2}, expires_at=when)["id"]
    assert datetime.fromisoformat(ana.memories.get(id)["expires_at"]) == when
    assert texts(bo, "tea") == []

    changed = ana.memories.update(id, if_version=1, metadata={"a": None}, expires_at=None)
    assert (changed["metadata"], changed.get("expires_at")) == ({"b": 2}, None)
    with pytest.raises(bailiwick.ConflictError):
        ana.memories.delete(id, if_version=1)

    ana.memories.share(id, principal="user:bo", rights=["read"])
    assert texts(bo, "tea") == ["I prefer tea."]
    with pytest.raises(bailiwick.ForbiddenError):
        bo.memories.delete(id)
    ana.memories.set_access(id, readers=["everyone"], deny=["user:bo"])
    assert texts(bo, "tea") == []

    ana.memories.delete(id)
    with pytest.raises(bailiwick.NotFoundError) as raised:
        ana.memories.get(id)
    assert (raised.value.status, raised.value.code) == (404, "not_found")
    assert raised.value.request_id


def test_documents_are_searched_and_voted_on(ana: Client) -> None:
    written = ana.documents.add("leave", "Everyone has 28 days of leave.", uri="wiki:leave")
    ana.documents.add_many([{"key": "sick", "chunks": [{"text": "Sick leave is paid."}]}])
    ana.documents.update(written["id"], metadata={"year": 2031})
    (hit,) = ana.search("leave", filter={"year": {"$gt": 2030}})["hits"]
    assert (hit["document_id"], hit["provenance"]["uri"]) == (written["id"], "wiki:leave")
    assert ana.feedback({hit["id"]: True})[hit["id"]] > 1
    assert [document["key"] for document in ana.documents.list()] == ["leave", "sick"]


def test_arrays_are_vectors(binary: Path, tmp_path: Path) -> None:
    with serve(binary, tmp_path, "byo:2") as server, Client(server.url, server.tenant().token("ana")) as ana:
        ana.memories.add_many([{"text": "x", "vector": array("f", [1, 0])}, {"text": "y", "vector": [0, 1]}])
        assert [hit["text"] for hit in ana.search(vector=array("f", [0.1, 1]))["hits"]] == ["y", "x"]


def test_vectors_travel_as_base64(binary: Path, tmp_path: Path) -> None:
    sent: list[bytes] = []

    class Tapped(httpx.HTTPTransport):
        def handle_request(self, request: httpx.Request) -> httpx.Response:
            sent.append(request.content)
            return super().handle_request(request)

    with (
        serve(binary, tmp_path, "byo:2") as server,
        Client(server.url, server.tenant().token("ana"), transport=Tapped()) as ana,
    ):
        chunks: list[requests.Chunk] = [{"text": "x", "vector": [1, 0]}]
        document = ana.documents.add("d", chunks=chunks, metadata={"vector": [1, 0]})
        ana.documents.update(document["id"], chunks=[{"text": "z", "vector": (1, 0)}])
        ana.memories.update(ana.memories.add("y", vector=[1, 0])["id"], vector=[0, 1])
        hits = ana.search(vector=[1, 0])["hits"]
        assert [(hit["text"], hit["metadata"]) for hit in hits] == [("z", {"vector": [1, 0]}), ("y", {})]
        assert [body.count(b'"vector":"') for body in sent] == [1] * 5
        assert chunks[0]["vector"] == [1, 0]
        with pytest.raises(bailiwick.BailiwickError, match="32-bit"):
            ana.search(vector=[1e39, 0])


def test_pages_are_fetched_as_they_are_needed(tenant: Tenant) -> None:
    network = Faulty()
    with Client(tenant.url, tenant.token("ana"), transport=network) as ana:
        ana.memories.add_many({"text": str(n), "metadata": {"odd": n % 2 == 1}} for n in range(10))
        odd = ana.memories.list(filter={"odd": True}, page_size=2)
        assert (next(odd)["text"], len(network.paths)) == ("1", 2)
        assert ([memory["text"] for memory in odd], len(network.paths)) == (["3", "5", "7", "9"], 4)


def test_the_graph_is_walked_and_its_claims_resolved(ana: Client) -> None:
    hub, *rest = (written["id"] for written in ana.memories.add_many({"text": str(n)} for n in range(1003)))
    edge = ana.edges.add(rest[0], "precedes", rest[1])["id"]
    ana.edges.add_many({"from": hub, "to": id, "relation": "has"} for id in rest[1:])
    around = ana.memories.neighbors(hub, direction="out")
    assert (len(around["memories"]), len(around["edges"])) == (1001, 1001), "more than one page"
    assert [step["relation"] for step in ana.memories.path(hub, rest[0])["edges"]] == ["has", "precedes"]

    sure = ana.assertions.add(edge, "colour", "red", confidence=0.9)["id"]
    ana.assertions.add_many([{"on": edge, "predicate": "colour", "value": "blue", "confidence": 0.5}])

    def ranked() -> list[str]:
        soon = datetime.now(UTC) + timedelta(hours=1)
        claims = ana.edges.claims(edge, strategy="highest_confidence", as_of=soon)
        return [claim["value"] for claim in claims["items"] + claims["overruled"]]

    assert ranked() == ["red", "blue"]
    ana.assertions.set_confidence(sure, 0.1)
    assert ranked() == ["blue", "red"]
    ana.assertions.retract(sure)
    assert ranked() == ["blue"]


def test_a_conversation_is_stored_and_deleted_by_session(ana: Client) -> None:
    talk: list[requests.Message] = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where to?"},
        {"role": "assistant", "content": "Lisbon."},
    ]
    written = ana.conversations.add(talk, session="trip", offset=0)
    assert [turn and turn["status"] for turn in written["turns"]] == [None, "stored", "stored"]
    assert ana.conversations.get(written["id"])["extraction"]["status"] == "off"
    assert ana.search("Lisbon", context=1)["hits"][0]["context"]["before"][0]["text"] == "Where to?"

    assert ana.preview_deletion(session="trip")["counts"]["memories"] == 2
    assert texts(ana, "Lisbon") == ["Lisbon."]
    assert ana.work(ana.delete_where(session="trip")["id"])["state"] == "completed"
    assert texts(ana, "Lisbon") == []


def test_export_and_erasure(tenant: Tenant, ana: Client, admin: Client, tmp_path: Path) -> None:
    text = "One line,\nanother\u2028and a third."
    ana.memories.add(text)
    assert [line["text"] for line in ana.export("user:ana") if line["kind"] == "memory"] == [text]
    assert admin.preview_erasure("user:ana")["counts"]["memories"] == 1

    receipt = tmp_path / "receipt.json"
    receipt.write_text(json.dumps(admin.erase("user:ana")["receipt"]))
    assert "The receipt is valid" in tenant.server.run("receipt", "verify", str(receipt))
    with pytest.raises(bailiwick.UnauthenticatedError):
        ana.me()


def test_an_erasure_that_awaits_approval_has_no_receipt(ana: Client, admin: Client) -> None:
    ana.memories.add_many([{"text": "one"}, {"text": "two"}])
    admin.request("PUT", "settings", body={"approval_above": 1})
    erasure = admin.erase("user:ana")
    assert (erasure["state"], erasure["receipt"]) == ("awaiting_approval", None)
    assert admin.work(erasure["id"])["subject"] == "user:ana"


def test_ids_and_keys_stay_text(ana: Client, admin: Client, app: Client) -> None:
    ana.memories.add_many({"text": "x", "key": name} for name in AWKWARD)
    for name in AWKWARD:
        assert [memory["key"] for memory in ana.memories.list(key=name)] == [name]
        assert admin.request("PUT", "groups", name, body={"members": []})["id"] == name
        assert app.as_user(name).me()["subject"] == name
    for id in [*AWKWARD, "../me"]:
        with pytest.raises(bailiwick.NotFoundError, match="no such record"):
            ana.memories.get(id)


def test_bad_input_is_named_and_writes_nothing(ana: Client) -> None:
    with pytest.raises(bailiwick.InvalidError, match=r"memories\[1\].text"):
        ana.memories.add_many([{"text": "fine"}, {"text": " "}])
    with pytest.raises(bailiwick.InvalidError, match="reader"):
        ana.memories.add("x", reader=["everyone"])  # type: ignore[call-arg]
    with pytest.raises(bailiwick.TooLargeError, match="limit"):
        ana.search("x", limit=5000)
    with pytest.raises(ValueError, match="time zone"):
        ana.memories.add("x", expires_at=datetime(2031, 1, 1))
    with pytest.raises(ValueError, match="not JSON compliant"):
        ana.memories.add("x", metadata={"n": float("nan")})
    with pytest.raises(TypeError, match="a set cannot"):
        ana.memories.add("x", metadata={"n": {1}})
    with pytest.raises(ValueError, match="must not be empty"):
        ana.memories.delete("")
    assert list(ana.memories.list()) == []


def test_threads_and_tasks_keep_their_users_apart(tenant: Tenant) -> None:
    key, users = tenant.delegate_key(), [f"user-{n}" for n in range(8)]

    async def read(app: AsyncClient, name: str) -> list[str]:
        user = app.as_user(name)
        found = assert_type(await user.search("note"), answers.Hits)
        return [hit["text"] for hit in found["hits"]] + [m["text"] async for m in user.memories.list()]

    async def read_all() -> list[list[str]]:
        async with AsyncClient(tenant.url, key) as app:
            with Client(tenant.url, key) as blocking:
                assert assert_type(blocking.me(), answers.Me) == await app.me(), "also inside an event loop"
            return await asyncio.gather(*(read(app, name) for name in users))

    with Client(tenant.url, key) as app, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: app.as_user(name).memories.add(f"note of {name}"), users))
    assert asyncio.run(read_all()) == [[f"note of {name}"] * 2 for name in users]


def test_the_types_name_only_fields_that_the_server_has(server: Server) -> None:
    schemas = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()["components"]["schemas"]

    def fields(schema: dict[str, Any]) -> set[str]:
        if "$ref" in schema:
            return fields(schemas[schema["$ref"].rpartition("/")[2]])
        parts = [part for way in ("allOf", "anyOf", "oneOf") for part in schema.get(way, [])]
        return set(schema.get("properties", {})).union(*map(fields, parts))

    pairs: dict[str, type] = {
        "NewDocument": requests.Document,
        "NewMemory": requests.Memory,
        "NewEdge": requests.Edge,
        "NewAssertion": requests.Assertion,
        "NewAccess": requests.Access,
        "NewConversation": requests.ConversationOptions,
        "Message": requests.Message,
        "Search": requests.SearchOptions,
        "DeleteWhere": requests.Deletion,
        "Erase": requests.ErasureOptions,
        "WeighedClaim": answers.Claim,
        "ExtractionView": answers.Extraction,
        "WorkView": answers.Work,
        **{
            name: getattr(answers, name) for name in ("Hit", "Hits", "Me", "Provenance", "Receipt", "Preview")
        },
    }
    for name, typed in pairs.items():
        assert set(typed.__annotations__) - fields(schemas[name]) == set(), name
