"""How a decision came out: a result, `UNDEFINED` or a `Failure`."""

import re
from dataclasses import dataclass
from typing import Any

from regate.rego.errors import (
    EVAL_BUILTIN_ERROR,
    EVAL_CANCEL_ERROR,
    EVAL_TYPE_ERROR,
    INTERNAL_ERROR,
)
from regate.rego.values import UNDEFINED, equal
from regate.replay.errors import UnreliableError

_NOT_THE_POLICYS_DOING = re.compile(f"{EVAL_CANCEL_ERROR}|{INTERNAL_ERROR}|context canceled")
_ONLY_IF_STRICT = re.compile(f"{EVAL_BUILTIN_ERROR}|{EVAL_TYPE_ERROR}")


@dataclass(frozen=True, slots=True)
class Failure:
    message: str


def past_failure(message: str) -> Failure:
    """Raises `UnreliableError` if the error says nothing of what the policy would answer."""
    if _NOT_THE_POLICYS_DOING.search(message):
        raise UnreliableError("the original decision was cut off before it had an answer")
    return Failure(message)


def was_strict(outcome: Any) -> bool:
    """That a caller asked for strict built-in errors shows only when it got one."""
    return type(outcome) is Failure and bool(_ONLY_IF_STRICT.search(outcome.message))


def same_outcome(before: Any, after: Any) -> bool:
    """Errors count as alike: OPA words them differently, and they quote line numbers."""
    if type(before) is Failure or type(after) is Failure:
        return type(before) is type(after)
    if before is UNDEFINED or after is UNDEFINED:
        return before is after
    return equal(before, after)
