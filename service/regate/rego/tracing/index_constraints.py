"""What OPA's rule index learns from one body: the values that stored documents must have."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from regate.rego.analysis.terms import PRINT, is_document
from regate.rego.analysis.tree import Kind, RuleTree, constant_prefix
from regate.rego.location import Location
from regate.rego.runtime.access import values_of
from regate.rego.syntax.nodes import (
    ArrayTerm,
    Body,
    Call,
    Constant,
    Form,
    ObjectTerm,
    Ref,
    SetTerm,
    Term,
    Unify,
    Var,
)
from regate.rego.tracing.tests import TEST_CASE
from regate.rego.values import COLLECTION_TYPES, UNDEFINED, Value, to_key

# "input", "data" or "args", and then keys as `to_key` makes them.
Subject: TypeAlias = tuple[Any, ...]

_GLOB_SYNTAX = frozenset("[?{*\\")


class Defined(Struct, frozen=True):
    """Any value will do. `variable` holds it, or with `in_it` one of its members."""

    variable: str = ""
    in_it: bool = False


class Scalar(Struct, frozen=True):
    """OPA also lets through a collection that holds the scalar."""

    key: object


class Items(Struct, frozen=True):
    """An array, or a string that splits into one. An undefined key stands for any item."""

    keys: tuple[object, ...]
    delimiters: str = ""


Wanted: TypeAlias = Defined | Scalar | Items


class Constraints:
    """`wanted` has alternatives for each subject. `mentions` decides which is looked at first."""

    def __init__(self, args: Sequence[Term], body: Body, tree: RuleTree) -> None:
        self.wanted: dict[Subject, list[Wanted]] = {}
        self.mentions: list[tuple[Subject, Location | None]] = []
        self._tree = tree
        self._args = {arg.name: n for n, arg in reversed(list(enumerate(args))) if type(arg) is Var}
        self._constants: dict[str, Term] = {}
        if not any(type(e.form) is Call and e.form.name in (PRINT, TEST_CASE) for e in body):
            for expr in body:
                if not (expr.negated or expr.withs):
                    self._read(expr.form)

    def _read(self, form: Form) -> None:
        match form:
            case Unify(left=left, right=right) if type(right) is not Call:
                sides = (left, right), (right, left)
                if not any(self._search(*pair) for pair in sides):
                    any(self._equality(*pair) for pair in sides)
            case Call(name=("internal", "member_2"), args=(item, collection)):
                self._membership(item, collection)
            case Call(name=("glob", "match"), args=(pattern, delimiters, text)):
                if items := _glob_items(pattern, delimiters):
                    self._require_of(text, items)
            case Ref() | Var() if subject := self._stored(form):
                self._require(subject, Defined(), form.location)

    def _search(self, ref: Term, other: Term) -> bool:
        """`input.a[_] == 9`"""
        if type(ref) is not Ref or isinstance(ref.path[-1], Constant):
            return False
        subject = self._stored(Ref(ref.head, ref.path[:-1], ref.location))
        wanted = _wanted(self._known(other))
        if not (subject and type(wanted) is Scalar):
            return False
        self._require(subject, wanted, ref.location)
        return True

    def _equality(self, side: Term, other: Term) -> bool:
        if is_document(side):
            subject = self._stored(side)
            if not (subject and _wanted(other)):
                return False
            self._require(subject, _wanted(self._known(other)) or Defined(), side.location)
            return True
        if type(side) is not Var:
            return False
        if isinstance(other, Constant):
            self._constants[side.name] = other
        wanted = _wanted(other)
        return wanted is not None and self._require_of(side, wanted)

    def _membership(self, item: Term, collection: Term) -> None:
        if held := self._held_by(item):
            subject, in_it = held
            for member in _members(self._known(collection)):
                self._require(subject, _within(_wanted(member) or Defined(), in_it), None)
        elif (held := self._held_by(collection)) and held[0][0] != "args":
            wanted = _wanted(self._known(item))
            if type(item) is Var or type(wanted) is Scalar:
                self._require(held[0], _within(wanted or Defined(), True), None)

    def _require_of(self, variable: Term, wanted: Wanted) -> bool:
        if held := self._held_by(variable):
            self._require(held[0], _within(wanted, held[1]), None)
        return bool(held)

    def _require(self, subject: Subject, wanted: Wanted, location: Location | None) -> None:
        self.mentions.append((subject, location))
        others = self.wanted.setdefault(subject, [])
        for place, other in enumerate(others):
            if other == wanted or (type(other) is Defined and type(wanted) is not Defined):
                others[place] = wanted
                return
        others.append(wanted)

    def _held_by(self, term: Term) -> tuple[Subject, bool] | None:
        """The subject that a variable stands for, and whether only for one of its members."""
        if type(term) is not Var:
            return None
        for subject, alternatives in self.wanted.items():
            for wanted in alternatives:
                if type(wanted) is Defined and wanted.variable == term.name:
                    return subject, wanted.in_it
        return (("args", self._args[term.name]), False) if term.name in self._args else None

    def _known(self, term: Term) -> Term:
        return self._constants.get(term.name, term) if type(term) is Var else term

    def _stored(self, term: Term) -> Subject | None:
        """Unless the ref has a computed key, or meets a rule."""
        head, path = (term.head, term.path) if type(term) is Ref else (term, ())
        keys = list(map(to_key, constant_prefix(path)))
        if len(keys) < len(path) or type(head) is not Var or not is_document(head):
            return None
        if head.name == "data":
            nodes = [self._tree.root.find(keys[:length]) for length in range(len(keys) + 1)]
            if nodes[-1] or any(node.kind is not Kind.NAMESPACE for node in nodes if node):
                return None
        return (head.name, *keys)


def _within(wanted: Wanted, in_it: bool) -> Wanted:
    if not in_it or isinstance(wanted, Scalar):
        return wanted
    return Defined() if isinstance(wanted, Items) else replace(wanted, in_it=True)


def _wanted(term: Term) -> Wanted | None:
    if type(term) is Var:
        return None if is_document(term) else Defined(term.name)
    if isinstance(term, Constant) and not isinstance(term.value, COLLECTION_TYPES):
        return Scalar(to_key(term.value))
    if type(term) is ArrayTerm or (isinstance(term, Constant) and type(term.value) is list):
        items = list(map(_wanted, _members(term)))
        if all(type(item) in (Scalar, Defined) for item in items):
            return Items(tuple([i.key if type(i) is Scalar else UNDEFINED for i in items]))
    return None


def _members(term: Term) -> Iterable[Term]:
    if isinstance(term, Constant):
        return [Constant(value, term.location) for value in values_of(term.value)]
    if isinstance(term, ObjectTerm):
        return [value for _, value in term.entries]
    return term.items if isinstance(term, ArrayTerm | SetTerm) else ()


def _glob_items(pattern: Term, delimiters: Term) -> Items | None:
    text: Value = pattern.value if isinstance(pattern, Constant) else None
    marks: Value = delimiters.value if isinstance(delimiters, Constant) else None
    if type(text) is not str or type(marks) is not list or any(type(m) is not str for m in marks):
        return None
    joined = "".join(marks) if marks else "."
    parts = segments(text, joined)
    if any(part != "*" and _GLOB_SYNTAX.intersection(part) for part in parts):
        return None
    return Items(tuple([UNDEFINED if part == "*" else part for part in parts]), joined)


def segments(text: str, delimiters: str) -> list[str]:
    if not delimiters:
        return [text]
    return text.translate(dict.fromkeys(map(ord, delimiters), delimiters[0])).split(delimiters[0])
