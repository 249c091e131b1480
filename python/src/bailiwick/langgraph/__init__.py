"""A LangGraph store. Needs the extra `bailiwick-client[langgraph]`."""

from bailiwick.langgraph._store import BailiwickStore

__all__ = ["BailiwickStore"]
