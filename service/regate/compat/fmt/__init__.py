"""Go's `fmt.Sprintf`: reading a format string, and dealing the arguments out to its verbs.

Misuse never fails. As in Go it shows in the text: `%!d(MISSING)`, `%!(EXTRA int=1)`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from regate.compat.fmt.verbs import Spec, format_value, go_type
from regate.compat.limits import LONG_TEXT as LONG_TEXT
from regate.compat.limits import MANY_ITEMS as MANY_ITEMS
from regate.compat.limits import MAX_STRING_LENGTH as MAX_STRING_LENGTH
from regate.compat.limits import before_long_work as before_long_work
from regate.compat.limits import before_reading as before_reading
from regate.compat.limits import check_length, check_time, paced
from regate.compat.limits import in_pieces as in_pieces
from regate.compat.limits import reserve as reserve
from regate.compat.limits import run_abandonable as run_abandonable
from regate.compat.limits import run_within as run_within
from regate.compat.strings import valid_text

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


@dataclass(frozen=True, slots=True)
class _Directive:
    spec: Spec  # its verb is empty if the format ends too soon
    # In order: "width" and "precision" for a `*`, and for an `[n]` the argument's index.
    steps: tuple[str | int, ...]
    misplaced_index: bool


def parse_format(template: str) -> list[str | _Directive]:
    pieces: list[str | _Directive] = []
    position = 0
    while found := _DIRECTIVE.search(template, position):
        check_time()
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


class Printer:
    """Prints one format with these arguments, and remembers which argument comes next."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self._arguments = arguments
        self.length = 0  # of the text so far
        self._next = 0
        self._reordered = False

    def print(self, pieces: Sequence[str | _Directive]) -> str:
        texts = []
        for piece in paced(pieces):
            texts.append(piece if isinstance(piece, str) else self._render(piece))
            self.length += len(texts[-1])
            check_length(self.length)
        if self._reordered or self._next >= len(self._arguments):
            return "".join(texts)
        unused = ", ".join(map(self.with_type, paced(self._arguments[self._next :])))
        return f"{''.join(texts)}%!(EXTRA {unused})"

    def format(self, spec: Spec, argument: Any) -> str:
        return format_value(spec, argument)

    def with_type(self, argument: Any) -> str:
        return f"{go_type(argument)}={format_value(Spec('v'), argument)}"

    def _render(self, directive: _Directive) -> str:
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
        return self.format(spec, self._arguments[self._next - 1])

    def _take_size(self) -> int | None:
        if self._next >= len(self._arguments):
            return None
        size = self._arguments[self._next]
        self._next += 1
        return size if type(size) is int and abs(size) <= _LARGEST_WIDTH else None
