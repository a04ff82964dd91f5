"""Errors of compiling and evaluating Rego. They keep OPA's codes."""

from collections.abc import Iterable
from typing import Any

from regate.compat.errors import GoError
from regate.compat.limits import OverBudgetError as OverBudgetError
from regate.rego.location import Location
from regate.rego.printable import printable_line

PARSE_ERROR = "rego_parse_error"
COMPILE_ERROR = "rego_compile_error"
TYPE_ERROR = "rego_type_error"
UNSAFE_VAR_ERROR = "rego_unsafe_var_error"
RECURSION_ERROR = "rego_recursion_error"
EVAL_CONFLICT_ERROR = "eval_conflict_error"
EVAL_TYPE_ERROR = "eval_type_error"
EVAL_BUILTIN_ERROR = "eval_builtin_error"
EVAL_CANCEL_ERROR = "eval_cancel_error"
EVAL_LIMIT_ERROR = "eval_limit_error"
EVAL_INPUT_ERROR = "eval_input_error"
INTERNAL_ERROR = "internal_error"  # a fault in Regate, rather than in the policy or the request

_EXCERPT_WIDTH = 160
_WARNINGS_OF_A_KIND = 20


class RegoError(Exception):
    """A policy that cannot be loaded, or a decision that cannot be made.

    When a stage finds several faults it raises the first, and `errors` holds them all.
    """

    is_transient = False  # the cause lies outside the policy, so the same load may work later
    shows_source = True

    def __init__(
        self, code: str, message: str, location: Location | None = None, hint: str | None = None
    ) -> None:
        super().__init__(code, message, location, hint)
        self.code = code
        self.message = message
        self.location = location
        self.hint = hint
        self._others: tuple[RegoError, ...] = ()

    @property
    def errors(self) -> tuple["RegoError", ...]:
        return (self, *self._others)

    def __str__(self) -> str:
        return "\n".join(error.describe() for error in self.errors)

    def summary(self) -> str:
        """This error alone, on one line and without policy source."""
        place = f"{self.location}: " if self.location else ""
        return f"{place}{self.code}: {self.message}"

    def one_line(self) -> str:
        """The summary with the hint, for a log or a status."""
        return f"{self.summary()}; {self.hint}" if self.hint else self.summary()

    def describe(self) -> str:
        """This error alone, with its source line and hint."""
        lines = [self.summary()]
        if self.location and self.shows_source:
            lines += _excerpt(self.location)
        if self.hint:
            lines.append(f"    hint: {self.hint}")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        """This error alone, in the shape of OPA's JSON output."""
        fields: dict[str, Any] = {"message": self.message, "code": self.code}
        if self.location:
            fields["location"] = self.location.as_json()
        return fields


# A built-in failed, so its call is undefined, unless built-in errors are strict. It is the error of
# `compat`, so that a built-in need not translate what the functions there raise.
BuiltinError = GoError


class OperandError(BuiltinError):
    """A built-in got an operand of the wrong type or range. Positions count from 1."""

    code = EVAL_TYPE_ERROR

    def __init__(self, position: int, complaint: str) -> None:
        super().__init__(f"operand {position} {complaint}")


class WouldBlockError(OverBudgetError):
    """An inline decision came to something that it must wait for, such as the network."""


class ForeignValueError(Exception):
    """Evaluation met a Python object that is no Rego value, such as a tuple in the input."""


def unsupported(message: str, hint: str | None = None) -> RegoError:
    """For what OPA can do and Regate cannot. Were the call only undefined, a deny could pass."""
    return RegoError(EVAL_BUILTIN_ERROR, message, hint=hint)


def deprecated_call(name: str, location: Location) -> RegoError:
    message = f"deprecated built-in function calls in expression: {name}"
    return RegoError(TYPE_ERROR, message, location, "only Rego v0 has this built-in")


def uncalled_function(
    name: str, location: Location | None = None, hint: str | None = None
) -> RegoError:
    return RegoError(TYPE_ERROR, f"function {name} used as reference, not called", location, hint)


def raise_all(errors: Iterable[RegoError]) -> None:
    """Raise the given errors as one, in source order. Do nothing if there are none."""
    if not errors:
        return
    distinct = {each.summary(): each for error in errors for each in error.errors}
    if not distinct:
        return
    first, *others = sorted(distinct.values(), key=_source_order)
    for other in others:
        other._others = ()
    first._others = tuple(others)
    raise first


def shortened(warnings: Iterable[RegoError]) -> list[RegoError]:
    """Of each kind the first few, so that a folder of test data cannot bury the rest."""
    kinds: dict[tuple[str, str | None], list[RegoError]] = {}
    for warning in warnings:
        kinds.setdefault((warning.code, warning.hint), []).append(warning)
    for (code, _), alike in kinds.items():
        if more := len(alike[_WARNINGS_OF_A_KIND + 1 :]):
            message = f"and {more + 1:,} more like these"
            alike[_WARNINGS_OF_A_KIND:] = [
                RegoError(code, message, None, "`regate check` lists all")
            ]
    return [warning for alike in kinds.values() for warning in alike]


def suggestion(word: str, known: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The hint for a word that may be a misspelling."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), 1, cutoff)
    return f"did you mean `{close[0]}`?" if close else None


def _source_order(error: RegoError) -> tuple[str, int]:
    return (error.location.file, error.location.start) if error.location else ("", -1)


def _excerpt(location: Location) -> list[str]:
    skipped = max(0, location.col - _EXCERPT_WIDTH // 2)
    line = location.line[skipped : skipped + _EXCERPT_WIDTH]
    if not line.strip():
        return []
    shown = "\t".join(map(printable_line, line.split("\t")))
    margin = "".join(char if char == "\t" else " " for char in line[: location.col - 1 - skipped])
    return [f"    {shown}", f"    {margin}^"]
