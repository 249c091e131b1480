"""What both examples stand on: a throwaway server, and a language model if there is one."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import httpx

from bailiwick import Client


@dataclass(frozen=True)
class Sandbox:
    url: str
    command: list[str]
    environment: dict[str, str]

    def client(self, name: str, role: str) -> Client:
        """A client with a new service key. In production, an admin creates the key once."""
        create = [*self.command, "key", "create", name, "--subject", name, "--role", role]
        return Client(self.url, subprocess.check_output(create, env=self.environment, text=True).strip())


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    """Runs the server on a temporary directory, so that an example cannot touch real data."""
    binary = shutil.which(os.environ.get("BAILIWICK_BINARY", "bailiwick"))
    if not binary:
        sys.exit("Put `bailiwick` on your path, or name it in BAILIWICK_BINARY.")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("BAILIWICK_") or name.startswith(("BAILIWICK_EMBEDDER", "BAILIWICK_MODEL_DIR"))
    }
    with TemporaryDirectory() as folder:
        command = [binary, "--data", f"{folder}/data"]
        serve = [*command, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                line = server.stdout.readline() if server.stdout else ""
                if not line:
                    sys.exit("The server did not start.")
                yield Sandbox(line.split()[-1], command, environment)
            finally:
                server.kill()


def complete(instructions: str, prompt: str) -> str | None:
    """A model's answer, or `None` unless OPENAI_BASE_URL and OPENAI_MODEL are both set."""
    url, model, key = (os.environ.get(f"OPENAI_{name}") for name in ("BASE_URL", "MODEL", "API_KEY"))
    if not (url and model):
        return None
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
    response = httpx.post(
        f"{url.rstrip('/')}/chat/completions",
        headers={"Authorization": f"Bearer {key}"} if key else {},
        json={"model": model, "messages": messages},
        timeout=120,
    )
    return str(response.raise_for_status().json()["choices"][0]["message"]["content"])
