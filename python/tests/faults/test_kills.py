"""`kill -9` at random moments: of a server under every kind of change, and of commands."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bench import BenchError
from bench.client import Client, HttpError
from bench.server import Server

ROUNDS = int(os.environ.get("FUZZ_EXAMPLES", "2"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))

# A record's text and whether it is shared, or that it is gone.
State = tuple[str, bool] | None


class Writer:
    """Changes one record again and again, and knows the one or two states that it may be in."""

    def __init__(self, key: str, token: str) -> None:
        self.key, self.token, self.dice = key, token, random.Random(f"{SEED}{key}")
        self.possible: list[State] = [None]
        self.changes = 0

    def change(self, client: Client) -> None:
        [state], is_shared = self.possible, self.dice.random() < 0.5
        access = {"readers": ["user:bo"] * is_shared}
        if state is None or self.dice.random() < 0.3:
            text = f"{self.key} draft {self.changes}"
            self.possible.append((text, is_shared))
            body = {"memories": [{"key": self.key, "text": text, "access": access}]}
            client.call("POST", "/v1/memories", self.token, body)
        else:
            [found] = client.call("GET", f"/v1/memories?key={self.key}", self.token, None)["items"]
            path = f"/v1/memories/{found['id']}"
            if self.dice.random() < 0.3:
                self.possible.append(None)
                client.call("DELETE", path, self.token, None)
            else:
                self.possible.append((state[0], is_shared))
                client.call("PUT", f"{path}/access", self.token, access)
        self.possible, self.changes = self.possible[1:], self.changes + 1

    def work(self, port: int) -> None:
        try:
            client = Client(port)
            # Far more than come before the kill; a test that fails to kill must still end.
            for _ in range(1_000):
                self.change(client)
        except HttpError:
            raise
        except (OSError, BenchError):
            pass

    def check(self, server: Server, reader: str) -> None:
        own, shared = (
            [hit["text"] for hit in server.call("POST", "/v1/search", token, {"query": self.key})["hits"]]
            for token in (self.token, reader)
        )
        assert len(own) <= 1 and shared in ([], own)
        state = (own[0], bool(shared)) if own else None
        assert state in self.possible
        self.possible = [state]


def test_every_acknowledged_write_revocation_and_deletion_holds_after_a_kill(target: Server) -> None:
    dice, (ana, bo) = random.Random(SEED), (target.token("default", name) for name in ("ana", "bo"))
    writers = [Writer(f"key{at}", ana) for at in range(4)]
    for _ in range(2 * ROUNDS):
        goal = sum(writer.changes for writer in writers) + dice.randint(1, 60)
        with ThreadPoolExecutor(len(writers)) as pool:
            working = [pool.submit(writer.work, target.port) for writer in writers]
            sweep = target.spawn("sweep")
            while sum(writer.changes for writer in writers) < goal and not any(w.done() for w in working):
                time.sleep(dice.random() / 200)
            target.kill()
            sweep.kill()
            sweep.communicate()
        for one in working:
            one.result()
        target.start()
        for writer in writers:
            writer.check(target, bo)
    target.run("audit", "verify")


@pytest.mark.parametrize(
    "command", ["remember note --tenant default", "tenant create acme", "tenant delete acme"]
)
def test_a_killed_command_leaves_data_that_works(binary: Path, tmp_path: Path, command: str) -> None:
    """The first two are also an install's first run."""
    dice, words, whole = random.Random(SEED), command.split(), 0.0
    tenant = ["--tenant", words[-1]]
    for turn in range(ROUNDS + 1):
        install = Server(binary, tmp_path / str(turn), "none")
        if "delete" in words:
            install.run("tenant", "create", "acme")
            install.run("remember", "narwhal", *tenant)
        started, process = time.monotonic(), install.spawn(*words)
        # The first turn is not killed, and tells how long one takes.
        if turn:
            time.sleep(dice.random() * whole)
            process.kill()
        process.communicate()
        whole = whole or time.monotonic() - started

        if words[-1] == "acme":
            if "acme" in install.run("tenant", "list"):
                install.run("tenant", "delete", "acme")
            install.run("tenant", "create", "acme")
        install.run("remember", "walrus", *tenant)
        found = install.run("search", "walrus narwhal", *tenant)
        assert "walrus" in found and "narwhal" not in found
        install.run("doctor")
