"""`sprintf`: reading a Go format string, and dealing the arguments out to its verbs.

Misuse never fails. As in Go it shows in the text: `%!d(MISSING)`, `%!(EXTRA int=1)`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from operator import call
from typing import NamedTuple

from regate.rego.builtins.operands import check_length
from regate.rego.builtins.registry import builtin
from regate.rego.builtins.sprintf_verbs import Spec, default_text, format_value, go_type, go_value
from regate.rego.runtime.context import Context
from regate.rego.values import NUMBER_TYPES, Array, Value, quote, valid_text

_LARGEST_WIDTH = 1_000_000
_INDEX = r"\[(?:(?=..)[^\]]*\])?"
_DIRECTIVE = re.compile(
    rf"""%(?P<flags>[-+#0\ ]*)
    (?P<width_index>{_INDEX})? (?P<width>\*|[0-9]+)?
    (?:(?P<dot>\.)(?=.) (?P<precision_index>{_INDEX})? (?P<precision>\*|[0-9]+)?)?""",
    re.DOTALL | re.VERBOSE,
)
_VERB_INDEX = re.compile(_INDEX, re.DOTALL)
_WELL_FORMED_INDEX = re.compile(r"\[0*([0-9]{1,7})\]")
_PLAIN_FORMAT = re.compile(r"(?:[^%]|%[%vsdq])*+")
_PLAIN_VERB = re.compile("%(.)")
# So few arguments cannot make a string much longer than the limit.
_FEW_ARGUMENTS = 8


@dataclass(frozen=True, slots=True)
class _Directive:
    spec: Spec  # its verb is empty if the format ends too soon
    # In order: "width" and "precision" for a `*`, and for an `[n]` the argument's index.
    steps: tuple[str | int, ...]
    misplaced_index: bool


@builtin("sprintf")
def sprintf(template: str, arguments: Array) -> str:
    return compile_format(template)(arguments)


class PlainFormat(NamedTuple):
    """A format of a few bare `%v`, `%s`, `%d` and `%q`."""

    texts: tuple[str, ...]  # before, between and after the verbs
    verbs: tuple[str, ...]


def plain_format(template: str) -> PlainFormat | None:
    if not _PLAIN_FORMAT.fullmatch(template):
        return None
    first, *rest = _PLAIN_VERB.split(template)
    texts, verbs = [[first]], []
    for verb, text in zip(rest[::2], rest[1::2], strict=True):
        if verb == "%":
            texts[-1] += ("%", text)
        else:
            verbs.append(verb)
            texts.append([text])
    if len(verbs) > _FEW_ARGUMENTS:
        return None
    return PlainFormat(tuple(map("".join, texts)), tuple(verbs))


@lru_cache(maxsize=1024)
def compile_format(template: str) -> Callable[[Array], str]:
    """The function from arguments to text."""
    general = partial(_render, parse_format(template))
    if not (plain := plain_format(template)):
        return general
    python_template = "%s".join([text.replace("%", "%%") for text in plain.texts])
    converters = [CONVERTERS[verb] for verb in plain.verbs]

    def render_plain(arguments: Array) -> str:
        if len(arguments) != len(converters):
            return general(arguments)
        text = python_template % tuple(map(call, converters, arguments))
        check_length(len(text))
        return text

    return render_plain


def after_long_text(context: Context, text: str) -> None:
    check_length(len(text))
    context.check_time()


def _string_text(value: Value) -> str:
    return format_value(Spec("s"), value) if type(value) in NUMBER_TYPES else default_text(value)


def _decimal_text(value: Value) -> str:
    return default_text(value) if type(value) is int else format_value(Spec("d"), value)


def _quoted_text(value: Value) -> str:
    return quote(value) if type(value) is str else format_value(Spec("q"), value)


CONVERTERS: dict[str, Callable[[Value], str]] = {
    "v": default_text,
    "s": _string_text,
    "d": _decimal_text,
    "q": _quoted_text,
}


def parse_format(template: str) -> list[str | _Directive]:
    pieces: list[str | _Directive] = []
    position = 0
    while found := _DIRECTIVE.search(template, position):
        pieces.append(template[position : found.start()])
        directive, position = _parse_directive(template, found)
        pieces.append(directive)
    return [*pieces, template[position:]]


def _parse_directive(template: str, found: re.Match[str]) -> tuple[_Directive, int]:
    steps: list[str | int] = []
    sizes: dict[str, int | None] = {"width": None, "precision": None}
    after_index = misplaced = False
    end = found.end()
    for name in ("width", "precision") if found["dot"] else ("width",):
        misplaced |= after_index
        after_index = _note_index(found[f"{name}_index"], steps)
        size = found[name]
        if size == "*":
            steps.append(name)
            after_index = False
        elif size and int(size.lstrip("0")[:-1][:8] or 0) > _LARGEST_WIDTH:
            end = len(template)  # Go gives up on the rest of the format
            break
        elif name == "precision":
            sizes[name] = int((size or "").lstrip("0") or 0)
        elif size:
            sizes[name] = int(size.lstrip("0") or 0)
            misplaced |= after_index
    if not after_index and (index := _VERB_INDEX.match(template, end)):
        _note_index(index[0], steps)
        end = index.end()
    spec = Spec(valid_text(template[end : end + 1]), found["flags"], **sizes)
    return _Directive(spec, tuple(steps), misplaced), min(end + 1, len(template))


def _note_index(text: str | None, steps: list[str | int]) -> bool:
    if text is None:
        return False
    number = _WELL_FORMED_INDEX.fullmatch(text)
    steps.append(int(number[1]) - 1 if number else -1)
    return number is not None


def _render(pieces: list[str | _Directive], arguments: Array) -> str:
    cursor = ArgumentCursor(arguments)
    texts = []
    length = 0
    for piece in pieces:
        texts.append(piece if isinstance(piece, str) else cursor.render(piece))
        length += len(texts[-1])
        check_length(length)
    return "".join(texts) + cursor.leftovers()


class ArgumentCursor:
    """Which argument comes next."""

    def __init__(self, arguments: Array) -> None:
        self._arguments = arguments
        self._next = 0
        self._reordered = False

    def render(self, directive: _Directive) -> str:
        spec, bad_index, complaints = directive.spec, directive.misplaced_index, ""
        for step in directive.steps:
            if isinstance(step, int):
                self._reordered = True
                if 0 <= step < len(self._arguments):
                    self._next = step
                else:
                    bad_index = True
            elif (size := self._take_size()) is None or (step == "precision" and size < 0):
                complaints += "%!(BADWIDTH)" if step == "width" else "%!(BADPREC)"
            elif step == "precision":
                spec = replace(spec, precision=size)
            else:
                spec = replace(spec, width=abs(size), flags=spec.flags + "-" * (size < 0))
        return complaints + self._render_verb(spec, bad_index)

    def _render_verb(self, spec: Spec, bad_index: bool) -> str:
        if spec.verb in ("", "%"):
            return spec.verb or "%!(NOVERB)"
        if bad_index:
            return f"%!{spec.verb}(BADINDEX)"
        if self._next >= len(self._arguments):
            return f"%!{spec.verb}(MISSING)"
        self._next += 1
        return format_value(spec, self._arguments[self._next - 1])

    def _take_size(self) -> int | None:
        if self._next >= len(self._arguments):
            return None
        size = go_value(self._arguments[self._next])
        self._next += 1
        return size if type(size) is int and abs(size) <= _LARGEST_WIDTH else None

    def leftovers(self) -> str:
        unused = self._arguments[self._next :]
        if self._reordered or not unused:
            return ""
        texts = [f"{go_type(value)}={default_text(value)}" for value in unused]
        return f"%!(EXTRA {', '.join(texts)})"
