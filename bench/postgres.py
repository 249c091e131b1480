"""A scratch PostgreSQL cluster that listens only on a Unix socket in a private folder."""

import argparse
import os
import pwd
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psycopg

from bench import BenchError
from bench.process import MB, output_of

SUPERUSER = "bench"
LEAST_MEMORY_MB = 2_048
PORT = 5432  # Only names the socket file.


def add_postgres_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--postgres-bin",
        type=Path,
        metavar="DIR",
        help="the programs of PostgreSQL 16 or later (with pgvector, for `search`), for a scratch cluster",
    )


def require_programs(programs: Path | None) -> Path:
    if programs is None or not (programs / "initdb").is_file():
        raise BenchError("pass --postgres-bin DIR, the folder of PostgreSQL's initdb")
    return programs.absolute()


class Postgres:
    def __init__(self, programs: Path, folder: Path, memory_mb: int = 0) -> None:
        """`memory_mb` raises the buffers, and the memory for building an index."""
        self._programs = programs
        self._folder = folder
        self._cluster = folder / "cluster"
        self._memory_mb = max(LEAST_MEMORY_MB, memory_mb)
        self._account: dict[str, Any] = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def create(self) -> None:
        self._folder.chmod(0o700)  # Whoever reaches the socket is trusted.
        if self._account:
            os.chown(self._folder, self._account["user"], self._account["group"])
        self._run("initdb", "--username", SUPERUSER, "--auth", "trust", "--encoding", "UTF8", "--no-locale")
        self.start()

    def __enter__(self) -> Self:
        self.create()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        # At each start, as the folder may be a copy.
        (self._cluster / "postgresql.auto.conf").write_text(
            f"listen_addresses = ''\nunix_socket_directories = '{self._folder}'\nport = {PORT}\n"
            f"shared_buffers = {self._memory_mb}MB\nmaintenance_work_mem = {self._memory_mb}MB\n"
            "max_wal_size = 4GB\nwork_mem = 64MB\njit = off\n"
        )
        log = self._folder / "postgres.log"
        try:
            self._run("pg_ctl", "start", "--wait", "--log", str(log))
        except BenchError as error:
            raise BenchError(f"{error}\n{log.read_text()}") from error

    def stop(self) -> None:
        if (self._cluster / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode", "fast", "--timeout", "600")

    def resident_mb(self) -> float:
        """Of all its processes, with what they share counted once."""
        leader = (self._cluster / "postmaster.pid").read_text().split()[0]
        kib = 0
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # Others come and go.
                if leader in (process.name, (process / "stat").read_text().rpartition(")")[2].split()[1]):
                    kib += sum(
                        map(int, re.findall(r"\bPss:\s+(\d+)", (process / "smaps_rollup").read_text()))
                    )
        return kib * 1024 / MB

    def connect(self, database: str = "postgres") -> psycopg.Connection[Any]:
        # The empty hostaddr overrides PGHOSTADDR, which would win over the socket.
        return psycopg.connect(
            host=str(self._folder), hostaddr="", port=PORT, user=SUPERUSER, dbname=database, autocommit=True
        )

    def owner_url(self, database: str) -> str:
        """Creates a database, with an owner who is no superuser."""
        with self.connect() as db:
            db.execute(f"CREATE ROLE {database} LOGIN CREATEROLE")
            db.execute(f"CREATE DATABASE {database} OWNER {database}")
        return f"postgres://{database}@/{database}?host={self._folder}&port={PORT}"

    def table_bytes(self, database: str, tables: Iterable[str]) -> int:
        """Of Bailiwick's tables, with their indexes."""
        query = "SELECT sum(pg_total_relation_size('bailiwick.' || name)) FROM unnest(%s::text[]) name"
        with self.connect(database) as db:
            return int(db.execute(query, [list(tables)]).fetchall()[0][0])

    def database_bytes(self, database: str) -> int:
        with self.connect(database) as db:
            return int(db.execute("SELECT pg_database_size(current_database())").fetchall()[0][0])

    def _run(self, program: str, *arguments: str) -> None:
        executable = self._programs / program
        output_of(executable, "--pgdata", self._cluster, *arguments, cwd=self._folder, **self._account)
