"""Semantic versions. Like OPA, this lets a leading `v` and leading zeros pass."""

import re
from typing import Any

from regate.compat.caches import cached
from regate.compat.limits import paced
from regate.compat.numbers import INT64
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Value, quote, type_name

_IDENTIFIERS = r"[-0-9A-Za-z]++(?:\.[-0-9A-Za-z]++)*+"
_NUMBER = r"(?:0(?=[0-9]))*+([0-9]{1,19})"
_VERSION = re.compile(
    rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_IDENTIFIERS})?)?(?:\+(?:{_IDENTIFIERS})?)?"
)
_NUMERIC = re.compile(f"(-?){_NUMBER}")


@builtin("semver.is_valid")
def is_valid(version: Value) -> bool:
    return type_name(version) == "string" and _precedence(version) is not None


@builtin("semver.compare")
def compare(left: str, right: str) -> int:
    first, second = _required(left, 1), _required(right, 2)
    return (first > second) - (first < second)


def _required(version: str, position: int) -> tuple[Any, ...]:
    precedence = _precedence(version)
    if precedence is None:
        raise BuiltinError(f"operand {position}: string {quote(version)} is not a valid SemVer")
    return precedence


@cached(growth=16)
def _precedence(version: str) -> tuple[Any, ...] | None:
    found = _VERSION.fullmatch(version)
    if not found:
        return None
    *numbers, prerelease = found.groups("")
    core = tuple(map(int, numbers))
    if max(core) not in INT64:
        return None
    return (core, not prerelease, *map(_identifier_rank, paced(prerelease.split("."))))


def _identifier_rank(identifier: str) -> tuple[int, int | str]:
    found = _NUMERIC.fullmatch(identifier)
    if found and (number := int(found[1] + found[2])) in INT64:
        return (0, number)
    return (1, identifier)
