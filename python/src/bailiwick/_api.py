"""The operations of a client, other than those on one kind of record."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any, Unpack, cast

from bailiwick import answers, requests
from bailiwick._modes import Listing, Mode, Operation
from bailiwick._records import Assertions, Documents, Edges, Memories
from bailiwick._session import Resource
from bailiwick._wire import Call, Effect, decode, packed


class Conversations(Resource[Mode]):
    @Operation
    async def add(
        self, messages: Iterable[requests.Message], **options: Unpack[requests.ConversationOptions]
    ) -> answers.WrittenConversation:
        """Store a chat's messages as turns. With `session` and `offset`, none is ever stored twice."""
        sent = list(messages)
        keyed = options.get("session") is not None and (
            options.get("offset") is not None or all(m.get("id") or m.get("occurred_at") for m in sent)
        )
        call = Call(Effect.write(idempotent=keyed), "POST", ["conversations"], {"messages": sent, **options})
        return cast(answers.WrittenConversation, await self._session.call(call))

    @Operation
    async def get(self, id: str) -> answers.Conversation:
        """How far the extraction from a conversation has come."""
        call = Call(Effect.READ, "GET", ["conversations", id])
        return cast(answers.Conversation, await self._session.call(call))


class Connectors(Resource[Mode]):
    @Operation
    async def report(
        self, name: str, outcome: requests.SyncOutcome, **report: Unpack[requests.SyncReport]
    ) -> answers.Connector:
        """Say how a run went, and with `access_confirmed_at` keep its access from lapsing. For a curator."""
        body = {"outcome": outcome, **report}
        call = Call(Effect.write(idempotent=True), "PUT", ["connectors", name], body)
        return cast(answers.Connector, await self._session.call(call))

    @Listing
    async def list(self) -> AsyncGenerator[answers.Connector, None]:
        """What each connector last reported. For an admin."""
        async for page in self._session.pages(["connectors"], {}):
            for connector in page["items"]:
                yield connector


class Api(Resource[Mode]):
    @property
    def connectors(self) -> Connectors[Mode]:
        return Connectors(self._session)

    @property
    def documents(self) -> Documents[Mode]:
        return Documents(self._session)

    @property
    def memories(self) -> Memories[Mode]:
        return Memories(self._session)

    @property
    def edges(self) -> Edges[Mode]:
        return Edges(self._session)

    @property
    def assertions(self) -> Assertions[Mode]:
        return Assertions(self._session)

    @property
    def conversations(self) -> Conversations[Mode]:
        return Conversations(self._session)

    @Operation
    async def me(self) -> answers.Me:
        """The caller's scope."""
        return cast(answers.Me, await self._session.call(Call(Effect.READ, "GET", ["me"])))

    @Operation
    async def scope_filter(self, dialect: requests.Dialect) -> answers.ScopeFilter:
        """The caller's scope as a pre-filter for an index kept elsewhere. Get one for each query."""
        call = Call(Effect.READ, "GET", ["me", "filter"], query={"dialect": dialect})
        return cast(answers.ScopeFilter, await self._session.call(call))

    @Operation
    async def stamps(
        self, dialect: requests.Dialect, records: Iterable[requests.ToStamp]
    ) -> list[dict[str, Any]]:
        """For each record, the fields to set on its chunks in that index."""
        answer = await self._post(Effect.READ, "stamps", {"dialect": dialect, "records": [*records]})
        return cast(list[dict[str, Any]], answer["stamps"])

    @Operation
    async def stamp_schema(self, dialect: requests.Dialect) -> Any:
        """The definitions of those fields, as the engine takes them."""
        call = Call(Effect.READ, "GET", ["stamps", "schema"], query={"dialect": dialect})
        return (await self._session.call(call))["fields"]

    @Operation
    async def check(self, ids: Iterable[str]) -> list[answers.Checked]:
        """Which of these records and chunks the caller may read now."""
        return cast(list[answers.Checked], (await self._post(Effect.READ, "check", {"ids": [*ids]}))["items"])

    @Operation
    async def search(
        self, query: str | None = None, **options: Unpack[requests.SearchOptions]
    ) -> answers.Hits:
        """Rank the chunks and memories that the caller may read."""
        return cast(
            answers.Hits, await self._post(Effect.READ, "search", packed({"query": query, **options}))
        )

    @Operation
    async def feedback(self, useful: Mapping[str, bool]) -> dict[str, float]:
        """Vote on hits by id, which shifts this caller's later ranking. Gives each one's new weight."""
        votes = [{"id": id, "useful": vote} for id, vote in useful.items()]
        answer = await self._post(Effect.ONCE, "feedback", {"feedback": votes})
        return {weight["id"]: weight["weight"] for weight in answer["feedback"]}

    @Operation
    async def delete_where(self, **match: Unpack[requests.Deletion]) -> answers.Work:
        """Delete every record that matches, and that the caller may delete."""
        return cast(answers.Work, await self._post(Effect.ONCE, "deletions", match))

    @Operation
    async def preview_deletion(self, **match: Unpack[requests.Deletion]) -> answers.Preview:
        """Count what `delete_where` would delete."""
        return cast(answers.Preview, await self._post(Effect.READ, "deletions", {**match, "dry_run": True}))

    @Operation
    async def erase(self, subject: str, **options: Unpack[requests.ErasureOptions]) -> answers.Erasure:
        """Erase `user:ID`. Without a `receipt` yet, an admin follows the `id` with `work`."""
        answer = await self._post(Effect.ONCE, "erasures", {"subject": subject, **options})
        if "signature" in answer:
            return {"id": answer["id"], "state": "completed", "receipt": answer}
        return {"id": answer["id"], "state": answer["state"], "receipt": answer.get("receipt")}

    @Operation
    async def preview_erasure(
        self, subject: str, **options: Unpack[requests.ErasureOptions]
    ) -> answers.Preview:
        """Count what `erase` would erase."""
        body = {"subject": subject, **options, "dry_run": True}
        return cast(answers.Preview, await self._post(Effect.READ, "erasures", body))

    @Operation
    async def work(self, id: str) -> answers.Work:
        """The state of a deletion or an erasure."""
        return cast(answers.Work, await self._session.call(Call(Effect.READ, "GET", ["work", id])))

    @Listing
    async def export(self, subject: str) -> AsyncGenerator[dict[str, Any], None]:
        """Everything held of `user:ID`: its directory entries, then its records, each with a `kind`."""
        call = Call(Effect.READ, "POST", ["exports"], {"subject": subject})
        for line in (await self._session.send(call)).splitlines():
            yield decode(line, call)

    @Operation
    async def request(
        self, method: str, *path: str, body: object = None, query: Mapping[str, object] | None = None
    ) -> Any:
        """Call any other route, given the segments after `/v1`: `request("GET", "groups", name)`."""
        effect = Effect.READ if method == "GET" else Effect.ONCE
        return await self._session.call(Call(effect, method, path, body, query or {}))

    async def _post(self, effect: Effect, route: str, body: object) -> Any:
        return await self._session.call(Call(effect, "POST", [route], body))
