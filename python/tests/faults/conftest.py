import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from scene import Scene

from bench.postgres import Postgres
from bench.server import UNTHROTTLED, Server
from harness import lacking


def scratch_postgres(stack: ExitStack) -> Postgres:
    if not (programs := max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)):
        lacking("PostgreSQL is not installed")
    return stack.enter_context(Postgres(programs, Path(stack.enter_context(TemporaryDirectory()))))


@pytest.fixture
def postgres() -> Iterator[Postgres]:
    with ExitStack() as stack:
        yield scratch_postgres(stack)


@pytest.fixture(scope="module")
def target(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """On SQLite, or with `TEST_STORE=postgres` on that."""
    with ExitStack() as stack:
        url = scratch_postgres(stack).owner_url("pool") if os.environ.get("TEST_STORE") == "postgres" else ""
        config = f"{UNTHROTTLED}misses_per_minute = 1_000_000\n"
        yield stack.enter_context(Server(binary, tmp_path_factory.mktemp("target"), "byo:3", config, url))


@pytest.fixture(scope="module")
def scene(target: Server) -> Iterator[Scene]:
    with closing(Scene(target)) as scene:
        yield scene
