"""CEL expressions as trees, so that they can be simplified and shared before they are written.

An expression has a value whatever the request holds, unless it is marked. One that `is_partial`
needs a test first, and `guarded` supplies that. One that `may_fail` ends in an error where an
assumption about types is broken. One with a `refusal` must not be exported at all.

`error && false` is false in CEL. So where a term's test of being defined fails, its value must too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import count
from typing import Literal, NamedTuple, TypeAlias

from regate.admission.export.cel import literal
from regate.rego.location import Location

Form: TypeAlias = Literal["text", "operator", "and", "or", "not", "if", "guarded", "loop"]
_EQUAL, _UNEQUAL = ("", " == ", ""), ("", " != ", "")
_OPPOSITES: dict[tuple[str, ...], tuple[str, ...]] = {_EQUAL: _UNEQUAL, _UNEQUAL: _EQUAL}
_REFUSALS = count()


class Refusal(NamedTuple):
    reason: str
    location: Location


@dataclass(slots=True, eq=False)
class Expr:
    """Never changed once made. Two are equal only if they have one value, and are written alike."""

    form: Form
    words: tuple[str, ...]  # the text around its parts. For a loop, the macro and its variables
    parts: tuple["Expr", ...] = ()  # for a loop, the body and then each domain
    free: frozenset[str] = frozenset()  # the loop variables that it reads
    is_partial: bool = False
    may_fail: bool = False
    refusal: Refusal | None = None
    stands_for: tuple["Expr", ...] = ()  # of a failure: see there
    size: int = field(init=False)  # roughly, in characters
    _digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        digest = blake2b(ascii((self.form, self.words)).encode(), digest_size=16)
        self.size = sum(map(len, self.words))
        for place, part in enumerate(self.parts):
            digest.update(part._digest)
            self.size += part.size + 2
            binds = self.form == "loop" and place == 0
            self.free |= part.free.difference(self.words[1:]) if binds else part.free
            self.is_partial |= part.is_partial and not (self.form == "guarded" and place == 1)
            self.may_fail |= part.may_fail
            self.refusal = self.refusal or part.refusal
        for unwritten in self.stands_for:
            digest.update(unwritten._digest)
            self.free |= unwritten.free
        self._digest = digest.digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return type(other) is Expr and self._digest == other._digest

    def with_parts(self, parts: Sequence["Expr"]) -> "Expr":
        if all(new is old for new, old in zip(parts, self.parts, strict=True)):
            return self
        is_partial = self.is_partial and self.form != "guarded"
        marks = is_partial, self.may_fail, None, self.stands_for
        return Expr(self.form, self.words, (*parts,), frozenset(), *marks)


def code(template: str, *parts: Expr, is_partial: bool = False, may_fail: bool = False) -> Expr:
    """A call, a selection or a literal, with a part for each `$`. No user's text is a template."""
    return Expr("text", (*template.split("$"),), parts, frozenset(), is_partial, may_fail)


def scalar(value: str | float | bool | None) -> Expr:
    written = literal(value)
    return Expr("operator" if written.startswith("-") else "text", (written,))


def variable(name: str) -> Expr:
    return Expr("text", (name,), free=frozenset({name}))


def fresh(*neighbours: Expr, stem: str = "_x") -> Expr:
    """A variable that hides none of theirs."""
    return variable(unused_name(stem, {name for each in neighbours for name in each.free}))


def unused_name(stem: str, taken: Iterable[str]) -> str:
    names, name, number = set(taken), stem, 1
    while name in names:
        number += 1
        name = f"{stem}_{number}"
    return name


TRUE, FALSE, NULL = scalar(True), scalar(False), scalar(None)
NO_TEXT, NO_ITEMS, ZERO = scalar(""), code("[]"), scalar(0)


def truth(value: bool) -> Expr:
    return TRUE if value else FALSE


def refused(reason: str, at: Location) -> Expr:
    """It equals no other, or `f(a); not f(b)` could be simplified to false, and be exported."""
    return Expr("text", (reason, str(next(_REFUSALS))), refusal=Refusal(reason, at))


def failure(reason: str, *stands_for: Expr) -> Expr:
    """An error, which the API server reports as `no such key: <reason>`.

    It takes the place of a result that Rego has. With the reason, `stands_for` must tell which
    result, or two errors could cancel out, as the two halves of `x >= 1 && !(x > 1)` would.
    """
    error = code("dyn({})[$]", scalar(reason), may_fail=True)
    return Expr("text", ("", ""), (error,), stands_for=stands_for)


def operator(left: Expr, symbol: str, right: Expr, *, may_fail: bool = False) -> Expr:
    return Expr("operator", ("", f" {symbol} ", ""), (left, right), may_fail=may_fail)


def added(parts: Sequence[Expr], empty: Expr) -> Expr:
    """Strings, or lists, in a row."""
    kept = [part for part in parts if part != empty]
    if len(kept) < 2:
        return kept[0] if kept else empty
    return Expr("operator", ("", *[" + "] * (len(kept) - 1), ""), (*kept,))


def dyn(value: Expr) -> Expr:
    return value if value.words == ("dyn(", ")") else code("dyn($)", value)


def size(value: Expr) -> Expr:
    return code("size($)", value)


def is_of_type(value: Expr, name: str) -> Expr:
    """The name is CEL's."""
    return operator(code("type($)", value), "==", code(name))


def matches(text: Expr, pattern: Expr) -> Expr:
    return code("$.matches($)", text, pattern)


def list_of(items: Sequence[Expr]) -> Expr:
    return code(f"[{', '.join('$' * len(items))}]", *items)


def map_of(entries: Sequence[tuple[Expr, Expr]]) -> Expr:
    parts = [part for entry in entries for part in entry]
    return code(f"{{{', '.join(['$: $'] * len(entries))}}}", *parts)


def negation(part: Expr) -> Expr:
    if part in (TRUE, FALSE):
        return truth(part == FALSE)
    if part.form == "operator" and part.words in _OPPOSITES:
        return replace(part, words=_OPPOSITES[part.words])
    return part.parts[0] if part.form == "not" else Expr("not", (), (part,))


def conjuncts(test: Expr) -> tuple[Expr, ...]:
    return test.parts if test.form == "and" else (test,)


def all_of(*parts: Expr) -> Expr:
    return _joined("and", parts, TRUE, FALSE)


def any_of(*parts: Expr) -> Expr:
    """A test that several parts share is made once, and so is a loop that differs in its domain."""
    whole = _joined("or", parts, FALSE, TRUE)
    if whole.form != "or":
        return whole
    ways = [conjuncts(part) for part in whole.parts]
    if shared := set(ways[0]).intersection(*ways[1:]):
        rests = (all_of(*(test for test in way if test not in shared)) for way in ways)
        return all_of(*(test for test in ways[0] if test in shared), any_of(*rests))
    alike: dict[object, list[Expr]] = {}
    for part, (first, *_) in zip(whole.parts, ways, strict=True):
        is_loop = part.form == "loop" and part.words[0] == "exists"
        alike.setdefault((part.words, part.parts[0]) if is_loop else first, []).append(part)
    merged = [
        _merged_loops(group) if type(key) is tuple else any_of(*group)
        for key, group in alike.items()
    ]
    return _joined("or", merged, FALSE, TRUE)


def _merged_loops(loops: Sequence[Expr]) -> Expr:
    domains = dict.fromkeys(domain for each in loops for domain in each.parts[1:])
    return Expr("loop", loops[0].words, (loops[0].parts[0], *domains))


def _joined(form: Form, parts: Iterable[Expr], neutral: Expr, decisive: Expr) -> Expr:
    flat = (each for part in parts for each in (part.parts if part.form == form else (part,)))
    kept = dict.fromkeys(each for each in flat if each != neutral)
    if decisive in kept or any(each.form == "not" and each.parts[0] in kept for each in kept):
        return decisive
    return Expr(form, (), (*kept,)) if len(kept) > 1 else next(iter(kept), neutral)


def choice(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    if test in (TRUE, FALSE) or then == otherwise:
        return otherwise if test == FALSE else then
    return Expr("if", (), (test, then, otherwise))


def guarded(test: Expr, value: Expr, filler: Expr, *, shorter: Expr | None = None) -> Expr:
    """The value where the test holds. Elsewhere nothing depends on it, so any filler will do.

    `shorter` is another way to write the whole choice.
    """
    if test == FALSE:
        return filler
    if test == TRUE and not value.is_partial:
        return value
    if shorter:
        return Expr("guarded", ("shorter",), (test, value, shorter))
    return Expr("guarded", (), (test, value, filler))


def loop(macro: str, domain: Expr, variables: Sequence[Expr], body: Expr) -> Expr:
    return Expr("loop", (macro, *(each.words[0] for each in variables)), (body, domain))


def exists(domain: Expr, variables: Sequence[Expr], body: Expr) -> Expr:
    """What does not depend on the variables is tested once, before the loop."""
    if body == FALSE or domain == NO_ITEMS:
        return FALSE
    names = {each.words[0] for each in variables}
    outer = [each for each in conjuncts(body) if names.isdisjoint(each.free)]
    inner = [each for each in conjuncts(body) if not names.isdisjoint(each.free)]
    return all_of(*outer, loop("exists", domain, variables, all_of(*inner)))


def let(name: Expr, value: Expr, body: Expr) -> Expr:
    """CEL has no `let`."""
    return code("$[0]", loop("map", list_of([value]), [name], body))
