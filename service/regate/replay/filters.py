"""Requests for database filters, which are compared as filters and not row by row."""

from typing import Any

from regate.filters.queries import RECORD_TYPE, FilterQuery
from regate.replay.directions import Direction
from regate.replay.errors import UnreliableError
from regate.replay.outcomes import Failure
from regate.telemetry.log.records import Record

# In SQL, in UCAST, and in Regate's own form.
_UNCONDITIONAL: tuple[object, ...] = ("", {}, {"type": "and", "parts": []})


def is_filter(record: Record) -> bool:
    custom = record.fields.get("custom")
    return type(custom) is dict and custom.get("type") == RECORD_TYPE


def unknowns_of(record: Record) -> str:
    """For a reader."""
    unknowns = record.fields["custom"].get("unknowns")
    return ", ".join(map(str, unknowns)) if type(unknowns) is list and unknowns else "the unknowns"


def logged_query(record: Record) -> FilterQuery:
    """Raises `UnreliableError`."""
    if not record.is_from_regate:
        raise UnreliableError("OPA does not log which kind of filter was asked for")
    if record.hidden("input") or record.hidden("result"):
        raise UnreliableError("the input or the result of a filter is masked")
    try:
        return FilterQuery.from_record(record.fields["custom"])
    except ValueError:
        raise UnreliableError("the logged request for a filter is malformed") from None


def filter_direction(before: Any, after: Any) -> Direction:
    """Of two conditions, either may select rows that the other does not."""
    if type(after) is Failure:
        return Direction.FAILING
    old, new = breadth(before), breadth(after)
    return Direction.ALLOWED if new > old else Direction.DENIED if new < old else Direction.CHANGED


def breadth(result: Any) -> int:
    """0 for no rows, 1 for some, and 2 for all."""
    if type(result) is not dict or not result:
        return 0
    if found := result.keys() & {"query", "condition"}:
        return 2 if result[found.pop()] in _UNCONDITIONAL else 1
    return max(map(breadth, result.values()))  # of several targets
