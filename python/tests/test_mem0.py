"""Mem0's own client, with nothing changed but its host and key."""

import json

import pytest
from mem0 import MemoryClient
from mem0.exceptions import AuthenticationError, MemoryNotFoundError, ValidationError


def client(tenant, key):
    return MemoryClient(api_key=key, host=f"{tenant.url}/compat/mem0")


def texts(answer):
    return [memory["memory"] for memory in answer["results"]]


@pytest.fixture
def app(tenant):
    return client(tenant, tenant.delegate_key())


def test_an_application_keeps_two_users_apart(app):
    said = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "I drink tea"}]
    said.append({"role": "assistant", "content": None})
    added = app.add(said, user_id="ann", metadata={"topic": "food"})
    assert "no language model" in added["message"]
    [tea] = [result["id"] for result in added["results"]]
    app.add("I drink cola", filters={"user_id": "bob"}, infer=False)

    [hit] = app.search("drink", filters={"user_id": "ann"})["results"]
    assert (hit["id"], hit["memory"], hit["user_id"], hit["metadata"]) == (
        tea,
        "I drink tea",
        "ann",
        {"topic": "food"},
    )
    assert 0 < hit["score"] <= 1
    assert texts(app.get_all(filters={"user_id": "bob"})) == ["I drink cola"]
    assert texts(app.search("drink", filters={"user_id": "*"})) == []

    assert app.update(tea, text="I drink coffee", metadata={"mood": "awake"})["metadata"] == {"mood": "awake"}
    assert app.get(tea)["memory"] == "I drink coffee"
    history = app.history(tea)
    assert [change["event"] for change in history] == ["ADD", "UPDATE"]
    assert "drink tea" not in json.dumps(history) and "no replaced text" in history[0]["message"]

    app.delete(tea)
    with pytest.raises(MemoryNotFoundError):
        app.get(tea)
    app.add("I drink water", user_id="ann")
    assert "Deleted 0" in app.delete_all(user_id="*")["message"]
    app.delete_all(user_id="bob")
    assert [texts(app.get_all(filters={"user_id": user})) for user in ("ann", "bob")] == [
        ["I drink water"],
        [],
    ]


def test_a_member_can_name_only_itself(tenant, app):
    ann, bob = (client(tenant, tenant.token(name)) for name in ("ann", "bob"))
    carried = app.add("I drink tea", user_id="ann")["results"][0]["id"]
    [own] = ann.get_all(filters={"user_id": "ann"})["results"]
    for attempt in (
        lambda: bob.search("tea", filters={"user_id": "ann"}),
        lambda: bob.add("I drink cola", user_id="ann"),
        lambda: bob.delete_all(user_id="ann"),
        lambda: bob.get(carried),
    ):
        with pytest.raises(AuthenticationError):
            attempt()
    with pytest.raises(MemoryNotFoundError):
        bob.get(own["id"])
    assert texts(bob.search("tea", filters={"user_id": "*"})) == []
    assert texts(ann.search("tea", filters={"user_id": "*"})) == ["I drink tea"]
    with pytest.raises(ValueError, match="not valid"):
        client(tenant, "forged")


def test_what_cannot_be_honoured_is_refused(app):
    app.add("I drink tea", user_id="ann")
    for attempt in (
        app.delete_all,
        lambda: app.delete_all(filters={"user_id": "ann"}),
        lambda: app.delete_all(user_id="ann", metadata="x"),
        lambda: app.search("tea", filters={"OR": [{"user_id": "ann"}, {"user_id": "bob"}]}),
        lambda: app.search("tea", filters={"user_id": {"ne": "bob"}}),
        lambda: app.search("tea", filters={"user_id": "ann", "colour": "red"}),
    ):
        with pytest.raises(ValidationError):
            attempt()
    answer = app.get_all(filters={"user_id": "ann"}, show_expired=True)
    assert texts(answer) == ["I drink tea"] and "expired" in answer["message"]


def test_filters_and_pages(app):
    app.add("one", user_id="ann", agent_id="cook", metadata={"n": 1}, timestamp=1_600_000_000)
    app.add("two", user_id="ann", agent_id="coach", run_id="r1", metadata={"n": 2})
    app.add("three", user_id="ann", expiration_date="2999-01-01")
    for condition, expected in [
        ({"agent_id": "cook"}, ["one"]),
        ({"agent_id": "*"}, ["one", "two"]),
        ({"NOT": [{"agent_id": "*"}]}, ["three"]),
        ({"OR": [{"run_id": "r1"}, {"metadata": {"n": 1}}]}, ["one", "two"]),
        ({"agent_id": {"in": ["coach", "other"]}}, ["two"]),
        ({"created_at": {"lt": "2021-01-01"}}, ["one"]),
        ({"expiration_date": {"gte": "2999-01-01"}}, ["three"]),
    ]:
        assert texts(app.get_all(filters={"AND": [{"user_id": "ann"}, condition]})) == expected, condition
    pages = [app.get_all(filters={"user_id": "ann"}, page=page, page_size=2) for page in (1, 2)]
    assert [(texts(page), page["count"], bool(page["next"])) for page in pages] == [
        (["one", "two"], 3, True),
        (["three"], 3, False),
    ]
    app.delete_all(user_id="ann", agent_id="cook")
    assert texts(app.get_all(filters={"user_id": "ann"})) == ["two", "three"]


def test_an_export_by_the_client_imports_into_another_tenant(server, app, tmp_path):
    app.add(
        "I drink tea",
        user_id="ann",
        agent_id="cook",
        run_id="r1",
        metadata={"n": 1},
        expiration_date="2999-01-01",
    )
    exported, file, other = app.get_all(filters={"user_id": "ann"}), tmp_path / "ann.json", server.tenant()
    file.write_text(json.dumps(exported))
    other.run("import", "mem0", str(file))
    [imported] = client(other, other.token("ann")).get_all(filters={"user_id": "ann"})["results"]
    assert imported | {"id": None} == exported["results"][0] | {"id": None}
