"""pgvector under row-level security: integer principals, one prepared round trip for a search."""

import argparse
from pathlib import Path
from typing import Any

from pgvector.psycopg import register_vector

from bench.jsonl import Json
from bench.postgres import Postgres
from bench.process import MB
from bench.systems import EFFORTS, Hits, Kind, Search, System
from bench.workload import Request, Workload
from bench.workload.access import RECENT, Document, K

# Planner settings that force each way of combining the access filter with the vector order.
PLANS: dict[str, dict[str, str]] = {
    "default": {},
    "filter first": {"enable_indexscan": "off", "enable_seqscan": "off"},
    "iterative": {
        "enable_sort": "off",
        "hnsw.iterative_scan": "relaxed_order",
        "hnsw.max_scan_tuples": "100000",
    },
    "scan": {"enable_indexscan": "off", "enable_bitmapscan": "off"},
}
NEAREST = "ORDER BY embedding <#> wanted"
BY_VECTOR = "nearest(%(tenant)s, %(scope)s, %(vector)b)"
BY_WORDS = "matching(%(tenant)s, %(scope)s, to_tsquery('english', %(words)s))"
STATEMENTS: dict[Kind, str] = {
    "vector": f"SELECT * FROM {BY_VECTOR}",
    "filtered": f"SELECT * FROM recent_{BY_VECTOR}",
    "keyword": f"SELECT * FROM {BY_WORDS}",
    "hybrid": f"""
        SELECT hit, passage FROM (
            SELECT * FROM {BY_VECTOR} WITH ORDINALITY UNION ALL SELECT * FROM {BY_WORDS} WITH ORDINALITY
        ) legs GROUP BY hit, passage ORDER BY sum(1 / (60 + ordinality)::float) DESC LIMIT {K}""",
}


class Pgvector(System):
    _db: Any = None

    def __init__(self, work: Workload, folder: Path, args: argparse.Namespace) -> None:
        super().__init__(work, folder, args)
        # Room for the table and the graph, each of which holds every vector.
        self._postgres = Postgres(args.postgres_bin, folder, 3 * work.corpus.vectors.nbytes // MB)
        self._numbers: dict[str, int] = {}
        for document in work.documents:  # So that a kept database gets the same numbers.
            self._number(document.acl)
        # Made beforehand, as Bailiwick's tokens are.
        self._scopes = {c: "{" + ",".join(map(str, self._number(c.principals))) + "}" for c in work.callers}
        self._inherited: list[Any] = []

    def _number(self, principals: list[str]) -> list[int]:
        return [self._numbers.setdefault(principal, len(self._numbers)) for principal in principals]

    def _value(self, query: str) -> Any:
        return self._db.execute(query).fetchall()[0][0]

    def version(self) -> str:
        extension = self._value("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        return f"pgvector {extension} on PostgreSQL {self._value('SHOW server_version')}"

    def create(self) -> None:
        self._postgres.create()
        with self._postgres.connect() as db:
            db.execute("CREATE EXTENSION vector; CREATE ROLE reader")
        self.reconnect()

    def open(self) -> None:
        self._postgres.start()
        self.reconnect()

    def reconnect(self) -> None:
        self._inherited.append(self._db)  # Dropping another process's connection would warn.
        self._db = self._postgres.connect()
        self._setting: Json | None = None
        register_vector(self._db)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._postgres.stop()

    def load(self) -> None:
        corpus = self.work.corpus
        self._db.execute(f"""
            CREATE TABLE chunks (
                id int, tenant text, acl int[], year int, body text,
                embedding vector({corpus.dimensions}) STORAGE PLAIN
            )""")
        with self._db.cursor().copy("COPY chunks FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int4", "text", "int4[]", "int4", "text", "vector"])
            for document in self.work.documents:
                shared = (document.tenant, self._number(document.acl), document.year)
                for row in document.passages:
                    copy.write_row((row, *shared, corpus.texts[row], corpus.vectors[row]))
        self._db.execute(f"""
            ALTER TABLE chunks ADD PRIMARY KEY (id);
            CREATE INDEX ON chunks {"(tenant)" if self.pooled else "USING gin (acl)"};
            CREATE INDEX ON chunks (year);
            CREATE INDEX ON chunks USING hnsw (embedding vector_ip_ops)""")
        self._secure("chunks")
        self._define("nearest", "vector", f"chunks {NEAREST}")
        self._define("recent_nearest", "vector", f"chunks WHERE year >= {RECENT} {NEAREST}")

    def index_words(self) -> None:
        """In a table of its own, so that neither kind of search reads the other's columns."""
        self._setting = None
        self._db.execute("""
            RESET ROLE; RESET ALL;
            CREATE TABLE passages AS
                SELECT id, tenant, acl, body, to_tsvector('english', body) AS words FROM chunks;
            CREATE INDEX ON passages USING gin (words);
            CREATE INDEX ON passages USING gin (acl);
            CREATE INDEX ON passages (tenant)""")
        self._secure("passages")
        ranking = "passages WHERE words @@ wanted ORDER BY ts_rank(words, wanted) DESC"
        # The plan that is forced on the vector search must not bind this one.
        free = " ".join(f"SET enable_{step} = on" for step in ("indexscan", "bitmapscan", "seqscan", "sort"))
        self._define("matching", "tsquery", ranking, free)

    def _secure(self, table: str) -> None:
        # As subqueries, the settings are parsed once for a search and not once for a row.
        rule = "acl && (SELECT current_setting('app.principals')::int[])"
        if self.pooled:
            rule = f"tenant = (SELECT current_setting('app.tenant')) AND {rule}"
        self._db.execute(f"""
            GRANT SELECT ON {table} TO reader;
            ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
            CREATE POLICY readers ON {table} FOR SELECT USING ({rule})""")
        self._db.execute(f"VACUUM ANALYZE {table}")

    def _define(self, name: str, query_type: str, ranking: str, options: str = "") -> None:
        """A function that sets the caller and searches."""
        self._db.execute(f"""
            CREATE FUNCTION {name}(caller_tenant text, principals text, wanted {query_type})
            RETURNS TABLE (hit int, passage text) LANGUAGE plpgsql {options} AS $$ BEGIN
                PERFORM set_config('app.tenant', caller_tenant, true),
                        set_config('app.principals', principals, true);
                RETURN QUERY SELECT id % {self.total}, body FROM {ranking} LIMIT {K};
            END $$""")

    def ladders(self) -> list[list[Json]]:
        return [
            [{"plan": plan, "ef": ef} for ef in EFFORTS] if plan == "iterative" else [{"plan": plan}]
            for plan in PLANS
        ]

    def searcher(self, kind: Kind, setting: Json) -> Search:
        if setting != self._setting:
            self._setting = setting
            self._db.execute("RESET ROLE; RESET ALL; DISCARD PLANS")
            effort = {"hnsw.ef_search": str(setting["ef"])} if "ef" in setting else {}
            for name, value in (PLANS[setting["plan"]] | effort | {"role": "reader"}).items():
                self._db.execute("SELECT set_config(%s, %s, false)", (name, value))
        cursor = self._db.cursor()

        def search(request: Request) -> Hits:
            arguments = {
                "tenant": request.caller.tenant,
                "scope": self._scopes[request.caller],
                "vector": request.vector,
                "words": " | ".join(request.words),
            }
            hits: Hits = cursor.execute(STATEMENTS[kind], arguments, prepare=True).fetchall()
            return hits

        return search

    def add_twin(self, document: Document) -> None:
        row, corpus = document.passages[0], self.work.corpus
        shared = (document.tenant, self._number(document.acl), document.year)
        self._db.execute(
            "INSERT INTO chunks VALUES (%s, %s, %s::int[], %s, %s, %b) ON CONFLICT DO NOTHING",
            (self.total + row, *shared, corpus.texts[row], -corpus.vectors[row]),
        )

    def set_readers(self, document: Document, readers: list[str]) -> None:
        self._db.execute(
            "UPDATE chunks SET acl = %s::int[] WHERE id = ANY(%s::int[])",
            (self._number([document.owner, *readers]), document.passages),
        )

    def disk_bytes(self) -> int:
        return int(self._value("SELECT pg_total_relation_size('chunks')"))

    def resident_mb(self) -> float:
        return self._postgres.resident_mb()
