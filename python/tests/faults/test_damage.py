"""Each file of a data directory is damaged in turn. `FUZZ_EXAMPLES` sets how often, and adds flipped bits."""

import os
import random
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from bench import BenchError
from bench.client import HttpError
from bench.server import Server

ROUNDS = int(os.environ.get("FUZZ_EXAMPLES", "1"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))


def flipped(content: bytes, dice: random.Random) -> bytes:
    """Among the bytes that are in use, since most of a small database is zeros."""
    changed, used = bytearray(content), [at for at, byte in enumerate(content) if byte]
    for at in dice.sample(used, min(len(used), dice.choice([1, 8]))):
        changed[at] ^= 1 << dice.randrange(8)
    return bytes(changed)


Damage = Callable[[bytes, random.Random], bytes | None]
WHOLESALE: list[Damage] = [
    lambda content, dice: dice.randbytes(len(content)),
    lambda *_: b"",
    lambda *_: None,
]
# What these hit differs from run to run, since ids and ciphertext do.
PARTIAL: list[Damage] = [flipped, flipped, lambda content, dice: content[: dice.randrange(len(content))]]
DAMAGE = WHOLESALE + PARTIAL * (ROUNDS > 1)


def answer_of(server: Server, token: str) -> list[str] | str:
    """The texts that a new server finds, or its refusal."""
    try:
        server.start()
    except BenchError as refusal:
        return str(refusal)
    try:
        return [hit["text"] for hit in server.call("POST", "/v1/search", token, {"query": "note"})["hits"]]
    except HttpError as refusal:
        return str(refusal)
    finally:
        server.stop()


def test_damage_to_any_file_gives_the_right_answer_or_is_named(binary: Path, tmp_path: Path) -> None:
    server, whole, dice = Server(binary, tmp_path, "none"), tmp_path / "whole", random.Random(SEED)
    with server:
        ana, bo, cy = (server.token("default", name) for name in ("ana", "bo", "cy"))

        def write(token: str, text: str, *readers: str) -> str:
            memory = {"text": f"note {text}", "access": {"readers": readers}}
            return server.call("POST", "/v1/memories", token, {"memories": [memory]})["memories"][0]["id"]

        write(ana, "shared", "user:bo"), write(ana, "private"), write(cy, "erased", "user:bo")
        server.call("PUT", f"/v1/memories/{write(ana, 'revoked', 'user:bo')}/access", ana, {})
        server.call("DELETE", f"/v1/memories/{write(ana, 'deleted', 'user:bo')}", ana, None)
        server.call("POST", "/v1/erasures", cy, {"subject": "user:cy"})
    (server.data / "ballast").unlink(missing_ok=True)
    server.data.rename(whole)
    files = sorted(
        path.relative_to(whole) for path in whole.rglob("*") if path.is_file() and path.stat().st_size
    )
    assert len(files) > 5

    for file in files * ROUNDS:
        shutil.rmtree(server.data, ignore_errors=True)
        shutil.copytree(whole, server.data)
        (server.data / file).unlink()
        if (damaged := dice.choice(DAMAGE)((whole / file).read_bytes(), dice)) is not None:
            (server.data / file).write_bytes(damaged)
        answer = answer_of(server, bo)
        assert "panic" not in server.log_tail()
        if isinstance(answer, str):
            assert re.search("damaged|restore|master.key", answer), file
        elif answer != ["note shared"]:
            # SQLite takes a log that is damaged for one that a crash cut short, and goes back in time.
            assert file.name.endswith("-wal") and "note private" not in answer, file
            assert not {"note erased", "note deleted"} & set(answer), file
            with pytest.raises(BenchError):
                server.run("audit", "verify")
