"""A LangChain retriever. Needs the extra `bailiwick-client[langchain]`."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import run_in_executor
from pydantic import ConfigDict, Field

from bailiwick._client import ClientSource, client_of
from bailiwick.answers import Hit


class BailiwickRetriever(BaseRetriever):
    """Finds what the client's user may read. Keyword arguments of `invoke` go to the search too."""

    # A misspelt `search_kwargs` must not silently drop a filter.
    model_config = ConfigDict(extra="forbid")

    client: ClientSource = Field(exclude=True)
    """A client, or a function that gives the present user's."""
    search_kwargs: dict[str, Any] = Field(default_factory=dict)
    """For `Client.search`, such as `limit`, `datasets` and `filter`."""

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self._search(query, options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await run_in_executor(None, self._search, query, options)

    def _search(self, query: str, options: dict[str, Any]) -> list[Document]:
        found = client_of(self.client).search(query, **(self.search_kwargs | options))
        return [_document(hit) for hit in found["hits"]]


def _document(hit: Hit) -> Document:
    # The writer's metadata stays in its own field, where it cannot pose as the provenance or the score.
    details = {name: value for name, value in hit.items() if name not in ("id", "text")}
    source = hit["provenance"]["uri"] or hit["key"] or hit["id"]
    return Document(hit["text"], id=hit["id"], metadata={**details, "source": source})
