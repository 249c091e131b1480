"""Schemathesis on `/openapi.json`: no 5xx, and every answer has the shape that the document gives it.

`FUZZ_EXAMPLES` sets the number of requests made up for each operation, and `FUZZ_SEED` draws others.
"""

import os
import random
from collections import Counter
from typing import Any

import hypothesis
import schemathesis
from scene import Scene
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from bench.server import Server

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "2"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))
# The server would call the made-up address.
LEFT_OUT = "PUT /v1/tenants/{id}/mirror"

IDS = {"id", "ids", "from", "on", "record", "records", "derived_from", "include"}
PRINCIPALS = {"owner", "readers", "deny", "about", "principal", "members", "cleared", "holders", "writers"}
NAMES = {"dataset", "datasets", "unit", "parent", "labels", "fleet", "fleets", "groups", "session"}


def grounded(value: Any, scene: Scene, dice: random.Random, field: str = "") -> Any:
    """Puts things that exist in place of most made-up ones, which would only ever be refused."""
    if isinstance(value, dict):
        dropped = {"cursor", "If-Match", "vector", "sensitivity", "task", "roles"}
        return {k: grounded(v, scene, dice, k) for k, v in value.items() if k not in dropped}
    if isinstance(value, list):
        return [grounded(item, scene, dice, field) for item in value]
    if field in IDS or field == "to":
        return scene.ids["other" if field == "to" else "memories"]
    if field in PRINCIPALS or field in ("subject", "subjects"):
        return "user:bo"
    if field == "user_id":
        return "ana"
    if field in ("limit", "depth") and isinstance(value, int):
        return value % 8 + 1
    return dice.choice(["one", "two"]) if field in NAMES else value


def test_no_request_gets_a_5xx_or_an_answer_of_another_shape(target: Server, scene: Scene) -> None:
    schema = schemathesis.openapi.from_url(f"http://127.0.0.1:{target.port}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations() if found.ok().label != LEFT_OUT]
    faults, statuses, dice = {}, Counter[int](), random.Random(SEED)

    def send(case: schemathesis.Case) -> None:
        answer = case.call(headers={"Authorization": f"Bearer {scene.token_for(case.path)}"})
        statuses[answer.status_code // 100] += 1
        try:
            case.validate_response(answer, checks=[not_a_server_error, response_schema_conformance])
        except BaseExceptionGroup as failures:
            faults.setdefault(case.operation.label, f"{failures.exceptions}\n{case.as_curl_command()[-600:]}")

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(data=hypothesis.strategies.data())
    def probe(cases: Any, data: Any) -> None:
        case = data.draw(cases)
        send(case)
        case.body, case.query = grounded(case.body, scene, dice), grounded(case.query, scene, dice)
        case.headers.pop("If-Match", None)
        if "id" in case.path_parameters:
            kind = "mem0" if "mem0" in case.path else case.path.partition("/{id}")[0].rpartition("/")[2]
            case.path_parameters["id"] = scene.ids.get(kind, "one")
        send(case)

    # What removes or locks out comes last.
    for operation in sorted(operations, key=lambda operation: operation.method.lower() == "delete"):
        scene.mend()
        probe(operation.as_strategy())
    print(f"{len(operations)} operations, answers by class: {dict(statuses)}")
    assert not faults, "\n\n".join(f"{label}: {fault}" for label, fault in faults.items())
    assert statuses[2] > statuses.total() / 4, "too few requests got as far as an answer"
