"""The events of a trace, as OPA's `explain` has them, and the observer that collects them."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from regate.rego.location import Location
from regate.rego.syntax.nodes import Body, Expr, Rule
from regate.rego.values import Value

Mode: TypeAlias = Literal["notes", "fails", "full", "debug"]
Op: TypeAlias = Literal["enter", "redo", "eval", "fail", "exit", "note"]

MODES: tuple[Mode, ...] = ("notes", "fails", "full", "debug")
MAX_EVENTS = 10_000
_ONLY: dict[Mode, Op] = {"notes": "note", "fails": "fail"}


class Subject(Struct, eq=False):
    """What an event is about: a definition, a body, or an expression with its place in one."""

    node: Rule | Body | Expr
    location: Location
    name: str = ""  # of a rule
    index: int = 0


class Event(Struct):
    op: Op
    query_id: int  # one for each evaluation of a body
    parent_id: int
    location: Location
    subject: Subject | None = None  # a note has none
    locals: tuple[tuple[str, Value], ...] = ()
    message: str = ""


class TraceStoppedError(Exception):
    """Its text says why the trace goes no further."""


def last_note(reason: str, location: Location) -> Event:
    return Event("note", 0, 0, location, message=f"the trace stops here: {reason}")


class EventLog:
    """Keeps the events that a mode asks for. A note or a failure comes with the bodies around it.

    Generated code has no place for a probe where an expression fails. So one that was begun has
    failed if the next probe lies anywhere but within it, or just after it.
    """

    def __init__(self, mode: Mode) -> None:
        self.events: list[Event] = []
        self._only = _ONLY.get(mode)
        self._entered = 0
        self._open: list[Scope] = []  # innermost last
        self._callers: list[Scope] = []  # of the rules that are being evaluated
        self._unshown: dict[Scope, Event] = {}  # entries since the last event that was kept

    def enter(self, parent: "Scope | None", subject: Subject) -> "Scope":
        self.return_to(parent)
        self._open.append(scope := Scope(self, self._entered, parent, subject))
        self._entered += 1
        self.emit("enter", scope, subject)
        return scope

    def enter_rule(self, subject: Subject) -> "Scope":
        return self.enter(self._callers[-1], subject)

    def begin_call(self) -> None:
        self._callers.append(self._open[-1])

    def return_to_call(self) -> None:
        self.return_to(self._callers[-1])

    def end_call(self) -> None:
        self.return_to(self._callers.pop())

    def return_to(self, scope: "Scope | None") -> None:
        """Ends the bodies inside this one, or all of them."""
        while self._open and self._open[-1] is not scope:
            self._open[-1].fail()
            self._unshown.pop(self._open.pop(), None)

    def emit(self, op: Op, scope: "Scope", subject: Subject, message: str = "") -> None:
        is_entry = op in ("enter", "redo") and type(subject.node) is not Expr
        if self._only and op != self._only and not is_entry:
            return
        event = Event(op, scope.id, scope.parent.id if scope.parent else 0, subject.location)
        if op == "note":
            event.message = message
        else:
            event.subject, event.locals = subject, tuple(scope.locals)
        if self._only and is_entry:
            self._unshown[scope] = event
            return
        self.events += [*reversed(list(self._entries_around(scope))), event]
        self._unshown.clear()
        if len(self.events) > MAX_EVENTS:
            del self.events[MAX_EVENTS:]
            raise TraceStoppedError(f"it has more than {MAX_EVENTS:,} events")

    def _entries_around(self, scope: "Scope | None") -> Iterator[Event]:
        while scope and scope in self._unshown:
            yield self._unshown[scope]
            scope = scope.parent


class Scope:
    """One evaluation of a body. Its methods are probes."""

    def __init__(self, log: EventLog, id: int, parent: "Scope | None", subject: Subject) -> None:
        self.id = id
        self.parent = parent
        is_closure = type(subject.node) is not Rule
        self.locals: list[tuple[str, Value]] = parent.locals.copy() if parent and is_closure else []
        self._log = log
        self._subject = subject
        self._begun: Subject | None = None  # the expression that has had no solution yet
        self._is_solved = False

    def enter(self, subject: Subject) -> "Scope":
        return self._log.enter(self, subject)

    def eval(self, expr: Subject, known: int, names: tuple[str, ...], *values: Value) -> None:
        """`names` were bound after the first `known` variables."""
        if self._begun and self._begun.index + 1 == expr.index:
            self._begun = None
        self.resume(None)
        self.locals[known:] = zip(names, values, strict=True)
        self._begun = expr
        self._log.emit("eval", self, expr)

    def resume(self, expr: Subject | None) -> None:
        """Evaluation is back in this expression, which may be looking for another solution."""
        self._log.return_to(self)
        if self._begun is not expr:
            self.fail()
        if self._is_solved:
            self._is_solved = False
            self._log.emit("redo", self, self._subject)

    def note(self, expr: Subject, message: Value) -> None:
        if type(message) is str:  # unless `with` has replaced `trace`
            self._log.emit("note", self, expr, message)

    def fail(self) -> None:
        if expr := self._begun:
            self._begun = None
            self._log.emit("fail", self, expr)

    def exit(self, known: int, names: tuple[str, ...], *values: Value) -> None:
        self._begun = None
        self.resume(None)
        self.locals[known:] = zip(names, values, strict=True)
        self._log.emit("exit", self, self._subject)
        self._is_solved = True
