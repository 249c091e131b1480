"""Valid requests with one thing wrong: each field in turn gets each awkward value, and each text is mangled.

Made-up requests mostly fail at their first field. These get as far as the store and the index. With
`FUZZ_EXAMPLES`, that many variants of each request are sent; a few thousand are all of them.
"""

import json
import os
import random
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from scene import Scene
from valid_requests import REQUESTS

from bench.server import Server

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "12"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))
NUMBERS = [0, -1, 2**31 - 1, 2**32 - 1, 2**63 - 1, -(2**63), 2**64 - 1, 1e-45, 3e38, 1e308, -0.0]
TEXTS = ["", " ", "\0", "a\0b", "\ud800", "İ" * 400, "é" * 3_000, "\r\n", "%", "'\"\\", "../..", "user:\0"]
TIMES = ["0000-01-01T00:00:00Z", "9999-12-31T23:59:60-23:59", "1969-12-31T23:59:59.999999999Z", "0000-00-00"]
DEEP: Any = json.loads("[" * 62 + "]" * 62)
SHAPES = [None, True, [], {}, [None], {"\0": "\0"}, {"": {"": []}}, DEEP]


def mangled(text: str, dice: random.Random) -> Iterator[str]:
    """Cut, spliced and repeated. For a cursor, a filter or a path, that is what reaches its parser."""
    for _ in range(2 + len(text) // 4):
        start, end = sorted(dice.randint(0, len(text)) for _ in range(2))
        yield text[:start] + dice.choice(["", text[start:end] * 2, *'A_é\0"[]()$.:']) + text[end:]


def variants(value: Any, dice: random.Random) -> Iterator[Any]:
    yield from SHAPES
    if isinstance(value, dict):
        for name, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != name}
            yield from (value | {name: changed} for changed in variants(inner, dice))
    elif isinstance(value, list):
        yield value * 2
        for at, inner in enumerate(value):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in variants(inner, dice))
    elif isinstance(value, str):
        yield from TEXTS + TIMES * value.endswith("Z")
        yield from mangled(value, dice)
    else:
        yield from NUMBERS


def send(scene: Scene, method: str, path: str, fields: Any) -> tuple[int, bytes]:
    if method != "GET":
        return scene.send(method, path, fields)
    query = urlencode(fields, errors="surrogatepass") if isinstance(fields, dict) else quote(str(fields))
    return scene.send(method, f"{path}?{query}")


def filled(scene: Scene, request: str, fields: Any) -> tuple[str, str, Any]:
    names = scene.ids | {"tenant": scene.tenant}

    def fill(text: str) -> str:
        return re.sub(r"<(\w+)>", lambda name: names[name[1]], text)

    method, path = fill(request).split()
    if "cursor" in fields:
        names["cursor"] = scene.ok(method, f"{path}?limit=1")["next_cursor"]
    return method, path, json.loads(fill(json.dumps(fields)))


def test_no_awkward_value_gets_a_5xx_or_spoils_what_is_stored(target: Server, scene: Scene) -> None:
    dice, faults, sent = random.Random(SEED), {}, 0
    for request, fields in REQUESTS:
        scene.mend()
        method, path, valid = filled(scene, request, fields)
        status, answer = send(scene, method, path, valid)
        assert status == 200 and b'"isError":true' not in answer, (request, answer)
        changed = list(variants(valid, dice))
        for variant in dice.sample(changed, min(EXAMPLES, len(changed))):
            sent += 1
            answers = [send(scene, method, path, variant)]
            if method != "GET" and answers[0][0] == 200:
                answers.append(scene.send("POST", "/v1/search", {"query": "note", "vector": [1, 2, 3]}))
            for status, answer in answers:
                # MCP reports a failure of the server under 200.
                if status >= 500 or b"the server failed" in answer:
                    faults.setdefault((request, answer[:300]), json.dumps(variant)[:600])
    print(f"{sent} variants of {len(REQUESTS)} requests")
    assert not faults, "\n\n".join(f"{fault}: {variant}" for fault, variant in faults.items())
    # Other processes, which have only what is stored.
    target.run("sweep")
    for tenant in scene.tenants:
        target.run("audit", "verify", "--tenant", tenant)
        target.run("tenant", "export", tenant)


def test_a_cursor_opens_only_unchanged_and_for_its_own_kind_of_list(scene: Scene) -> None:
    scene.mend()
    lists = [
        "/v1/memories",
        "/v1/groups",
        "/v1/labels",
        "/v1/audit",
        "/v1/reports/oversharing",
        "/v1/tenants",
    ]
    cursors = {path: scene.ok("GET", f"{path}?limit=1")["next_cursor"] for path in lists}
    for path, own in cursors.items():
        assert send(scene, "GET", path, {"cursor": own})[0] == 200
        for cursor in {*cursors.values(), *mangled(own, random.Random(SEED))} - {own}:
            assert send(scene, "GET", path, {"cursor": cursor})[0] == 400, (path, cursor)
