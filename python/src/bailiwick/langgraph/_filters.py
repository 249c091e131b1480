"""LangGraph's filters. The server's are looser (a list equals its members), so they only narrow."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bailiwick._wire import encode

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
# The server's filters reach only so far into a value.
_DEEPEST, _LONGEST_PATH = 7, 256


class Filter:
    def __init__(self, fields: Mapping[str, Any] | None) -> None:
        # Through JSON, as the values went: tuples become lists, and times text.
        self._fields: dict[str, Any] = json.loads(encode(fields or {}))
        for wanted in self._fields.values():
            _check(wanted)

    def matches(self, value: Mapping[str, Any]) -> bool:
        return all(_matches(value.get(name), wanted) for name, wanted in self._fields.items())

    def narrowing(self, root: str) -> list[dict[str, Any]]:
        """Conditions for the server that every match meets, where the value is at `root` in the metadata."""
        return [c for name, wanted in self._fields.items() for c in _narrowing(f"{root}.{name}", wanted)]


def _is_operators(wanted: object) -> bool:
    return isinstance(wanted, dict) and any(name.startswith("$") for name in wanted)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _check(wanted: Any) -> None:
    if _is_operators(wanted):
        for name, operand in wanted.items():
            if name not in ("$eq", "$ne", *_ORDERS):
                raise ValueError(f"Unsupported operator: {name}")
            if name in _ORDERS and not (_is_number(operand) or isinstance(operand, str)):
                raise ValueError(f"{name} takes a number or a string")
    elif isinstance(wanted, dict | list):
        for inner in wanted.values() if isinstance(wanted, dict) else wanted:
            _check(inner)


def _matches(value: Any, wanted: Any) -> bool:
    if _is_operators(wanted):
        return all(_holds(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(_matches(value.get(k), inner) for k, inner in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    return _holds(value, "$eq", wanted)


def _holds(value: object, name: str, operand: object) -> bool:
    alike = type(value) is type(operand) or (_is_number(value) and _is_number(operand))
    if name in _ORDERS:
        return alike and _ORDERS[name](value, operand)
    return (alike and value == operand) == (name == "$eq")


def _narrowing(path: str, wanted: Any) -> Iterator[dict[str, Any]]:
    if path.count(".") > _DEEPEST or len(path.encode()) > _LONGEST_PATH:
        return
    if _is_operators(wanted):
        for name, operand in wanted.items():
            if name == "$eq" and not isinstance(operand, dict):
                yield from _narrowing(path, operand)
            elif name in _ORDERS and _is_number(operand):
                yield {path: {name: operand}}
    elif isinstance(wanted, dict):
        for name, inner in wanted.items():
            yield from _narrowing(f"{path}.{name}", inner)
    elif isinstance(wanted, str | int | float):
        yield {path: wanted}
