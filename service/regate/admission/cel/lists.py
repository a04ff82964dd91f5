"""Kubernetes' list library, and the part of `transformMap` that the library lacks."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from regate.admission.cel.registry import function, method
from regate.compat.numbers import INT64

_ORDERED = ({int, float}, {bool}, {str}, {bytes}, {datetime}, {timedelta})
_SUMMED = {int: 0, float: 0.0, timedelta: timedelta()}


@method("isSorted")
def is_sorted(items: list[Any]) -> bool:
    return all(left <= right for left, right in pairwise(_comparable(items)))


@method("min")
def least(items: list[Any]) -> Any:
    return min(_comparable(items))


@method("max")
def greatest(items: list[Any]) -> Any:
    return max(_comparable(items))


def _comparable(items: list[Any]) -> list[Any]:
    if not any({*map(type, items)} <= kinds for kinds in _ORDERED):
        raise ValueError("no such overload: the items have no order")
    return items


@method("sum")
def total(items: list[Any]) -> Any:
    kind, *others = {*map(type, items)} or [int]
    if others or kind not in _SUMMED:
        raise ValueError("no such overload: the items cannot be added")
    result: Any = _SUMMED[kind]
    for item in items:  # `sum` rounds differently from one Python to the next
        result += item
        if kind is int and result not in INT64:
            raise ValueError("integer overflow")
    return result


@method("indexOf")
def first_index(items: list[Any], wanted: Any) -> int:
    return min(_indexes(items, wanted), default=-1)


@method("lastIndexOf")
def last_index(items: list[Any], wanted: Any) -> int:
    return max(_indexes(items, wanted), default=-1)


def _indexes(items: list[Any], wanted: Any) -> list[int]:
    is_bool = type(wanted) is bool  # to Python, True is 1
    return [n for n, item in enumerate(items) if item == wanted and (type(item) is bool) == is_bool]


@function("cel.@mapInsert")
def insert(entries: dict[Any, Any], key: Any, value: Any) -> dict[Any, Any]:
    return insert_all(entries, {key: value})


@function("cel.@mapInsert")
def insert_all(entries: dict[Any, Any], more: dict[Any, Any]) -> dict[Any, Any]:
    for key in entries.keys() & more.keys():
        raise ValueError(f"insert failed: key {key} already exists")
    return entries | more
