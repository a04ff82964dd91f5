"""Printing values and errors in OPA's forms."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from regate.compat.patterns import lazy_pattern
from regate.rego.errors import RegoError, shortened
from regate.rego.values import Value, sorted_members
from regate.rego.values.json_text import json_string, json_text, string_keyed

_INDENT = "  "
_CONTROL = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# GitHub Actions obeys `::name::` at the start of a line of either stream, and `##[name]` anywhere.
_WORKFLOW_COMMAND = lazy_pattern(r"(?m)^([^\S\n]*:)(?=:.*::)|(##)(?=\[)")


class Record(dict[str, Any]):
    """An object whose fields print in the order given. Those of a Rego object are sorted."""


def show(text: str, *, err: bool = False) -> None:
    # Without `color`, click would strip escape sequences out of a policy's strings.
    click.echo(text, err=err, color=True)


def indented_json(value: Value) -> str:
    return "".join(_pieces(value, "\n"))


def _pieces(value: Value, margin: str) -> Iterator[str]:
    if type(value) is frozenset:
        value = sorted_members(value)
    if not (isinstance(value, dict | list) and value):
        yield "{}" if isinstance(value, dict) else json_text(value)
        return
    if isinstance(value, list):
        brackets, members = "[]", [("", item) for item in value]
    else:
        fields = value.items() if type(value) is Record else sorted(string_keyed(value).items())
        brackets, members = "{}", [(f"{json_string(key)}: ", item) for key, item in fields]
    inner = margin + _INDENT
    for index, (label, item) in enumerate(members):
        yield f"{',' if index else brackets[0]}{inner}{label}"
        yield from _pieces(item, inner)
    yield margin + brackets[1]


def errors_json(errors: Sequence[RegoError]) -> list[Record]:
    records = [Record(error.as_json()) for error in errors]
    for record in records:
        if "location" in record:
            record["location"] = Record(record["location"])
    return records


def show_errors(errors: Sequence[RegoError], *, limit: int = 0) -> None:
    shown = errors[:limit] if limit > 0 else errors
    heading = "1 error occurred: " if len(errors) == 1 else f"{len(errors)} errors occurred:\n"
    lines = [error.describe() for error in shown]
    if len(shown) < len(errors):
        lines.append(f"... and {len(errors) - len(shown)} more")
    show_message(heading + "\n".join(lines))


@contextmanager
def exit_on_error(status: int) -> Iterator[None]:
    try:
        yield
    except RegoError as error:
        show_errors(error.errors)
        sys.exit(status)


def show_warnings(warnings: Iterable[RegoError], *, in_full: bool = False) -> None:
    for warning in warnings if in_full else shortened(warnings):
        show_message(f"warning: {warning.describe()}")


def show_message(text: str) -> None:
    """Print to standard error. A file's name cannot steer the terminal, or a CI job."""
    show(_WORKFLOW_COMMAND.sub(r"\1\2 ", _CONTROL.sub("?", text)), err=True)
