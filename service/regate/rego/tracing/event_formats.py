"""A trace in OPA's forms: the JSON of its server, that of its commands, and lines for people."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

from regate.compat.strings import quote
from regate.rego.location import NOWHERE
from regate.rego.syntax.nodes import Expr, Rule
from regate.rego.tracing.event_trees import (
    CompiledWriter,
    body_text,
    expr_text,
    rule_text,
    variable,
)
from regate.rego.tracing.events import Event, Subject, last_note
from regate.rego.values import Object, Value, to_plain, type_name
from regate.rego.values.json_codec import encode_json

Shown = TypeVar("Shown")

_MAX_MIB = 8
_TYPES = {Rule: "rule", tuple: "body", Expr: "expr"}
_GAP = 5


def events_json(events: Iterable[Event]) -> list[Object]:
    writer = CompiledWriter()
    tree = cache(writer.subject)

    def as_json(event: Event) -> Object:
        subject = event.subject
        return {
            "op": event.op,
            "query_id": event.query_id,
            "parent_id": event.parent_id,
            "type": _TYPES[type(subject.node)] if subject else "",
            "node": subject and tree(subject),
            "locals": [{"key": variable(n), "value": writer.value(v)} for n, v in event.locals],
            **({"message": event.message} if event.message else {}),
        }

    return list(_bounded(events, as_json))


def command_events_json(events: Iterable[Event]) -> list[Object]:
    """Variables have the names that they were written with, so `LocalMetadata` is empty."""
    writer = CompiledWriter()
    tree = cache(writer.subject)

    def local(name: str, value: Value) -> Object:
        shown = to_plain(value) if writer.fits(value) else "__large__"
        return {"name": variable(name)["value"], "type": type_name(value), "value": shown}

    def as_json(event: Event) -> Object:
        return {
            "Op": event.op.title(),
            "Node": event.subject and tree(event.subject),
            "Location": event.location.as_json(),
            "QueryID": event.query_id,
            "ParentID": event.parent_id,
            "Locals": [local(*pair) for pair in event.locals] or None,
            "LocalMetadata": {},
            "Message": event.message,
            "Ref": None,
        }

    return list(_bounded(events, as_json))


def events_text(events: Iterable[Event]) -> list[str]:
    writer, depths = CompiledWriter(), dict[int, int]()

    @cache
    def text(subject: Subject) -> str:
        if type(subject.node) is Rule:
            return rule_text(subject.name, subject.node)
        return (expr_text if type(subject.node) is Expr else body_text)(writer.subject(subject))

    def as_row(event: Event) -> list[str]:
        depth = depths.setdefault(event.query_id, depths.get(event.parent_id, 0) + 1)
        bars = "| " * (depth - (event.op in ("enter", "redo")))
        detail = text(event.subject) if event.subject else quote(event.message)
        place = f"{event.location.file or 'query'}:{event.location.row}"
        return [place, f"{bars}{event.op.title()} {detail}"]

    rows = list(_bounded(events, as_row))
    width = max((len(place) for place, _ in rows), default=0) + _GAP
    return [place.ljust(width) + rest for place, rest in rows]


def _bounded(events: Iterable[Event], show: Callable[[Event], Shown]) -> Iterator[Shown]:
    room = _MAX_MIB << 20
    for shown in map(show, events):
        if (room := room - len(encode_json(shown))) < 0:
            yield show(last_note(f"it is larger than {_MAX_MIB} MiB", NOWHERE))
            return
        yield shown
