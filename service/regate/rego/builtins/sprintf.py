"""`sprintf`. The commonest verbs are written here, and the rest by `compat.fmt`."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from operator import call
from typing import NamedTuple

from regate.compat.caches import MIB, cached
from regate.compat.errors import UnsupportedError
from regate.compat.fmt import Printer, Scalar, Spec, format_value, parse_format
from regate.compat.limits import LONG_TEXT, check_length, paced
from regate.compat.numbers import shortest_text
from regate.rego.builtins.registry import builtin, end_of_decision
from regate.rego.errors import ForeignValueError
from regate.rego.runtime.context import Context
from regate.rego.values import NUMBER_TYPES, Array, Exact, Value, number_text, quote, rego_text
from regate.rego.values.text import WRITERS

_PLAIN_FORMAT = re.compile(r"(?:[^%]|%[%vsdq])*+")
_PLAIN_VERB = re.compile("%(.)")
# So few arguments cannot make a string much longer than the limit.
_FEW_ARGUMENTS = 8


@builtin("sprintf")
def sprintf(template: str, arguments: Array) -> str:
    return compile_format(template)(arguments)


class PlainFormat(NamedTuple):
    """A format of a few bare `%v`, `%s`, `%d` and `%q`."""

    texts: tuple[str, ...]  # before, between and after the verbs
    verbs: tuple[str, ...]


def plain_format(template: str) -> PlainFormat | None:
    if len(template) > LONG_TEXT or not _PLAIN_FORMAT.fullmatch(template):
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


@cached(growth=100, max_bytes=16 * MIB)
def compile_format(template: str) -> Callable[[Array], str]:
    """The function from arguments to text."""
    pieces = parse_format(template)

    def general(arguments: Array) -> str:
        return Printer(list(map(go_value, paced(arguments)))).print(pieces)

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
    """For generated code that formats a text by itself, with no call of the built-in."""
    try:
        check_length(len(text))
    except UnsupportedError as cause:
        raise end_of_decision(cause) from None
    context.check_time()


def default_text(value: Value) -> str:
    """A value under a bare `%v`."""
    kind = type(value)
    if kind in WRITERS:
        return value if kind is str else WRITERS[kind](value)
    if not isinstance(value, float):
        return rego_text(value)
    if kind is float and 1e-4 <= value < 1e6 and not value.is_integer():
        return repr(value)  # here Go and Python agree
    operand = go_value(value)
    if isinstance(operand, float):
        return shortest_text(Decimal(repr(operand)))
    return operand if isinstance(operand, str) else number_text(operand)


def go_value(value: Value) -> Scalar:
    """OPA hands Go a number as a number, and any other value as its Rego text."""
    kind = type(value)
    if kind is float and not math.isfinite(value):
        raise ForeignValueError(repr(value))
    if kind is Exact:
        if value.text.lstrip("-").isdigit():
            return int(value.ratio)
        return str(value.text) if math.isinf(value) else float(value.text)
    return value if kind is str or kind is int or kind is float else rego_text(value)


def _verb_text(verb: str, value: Value) -> str:
    return format_value(Spec(verb), go_value(value))


def _string_text(value: Value) -> str:
    return _verb_text("s", value) if type(value) in NUMBER_TYPES else default_text(value)


def _decimal_text(value: Value) -> str:
    return default_text(value) if type(value) is int else _verb_text("d", value)


def _quoted_text(value: Value) -> str:
    return quote(value) if type(value) is str else _verb_text("q", value)


CONVERTERS: dict[str, Callable[[Value], str]] = {
    "v": default_text,
    "s": _string_text,
    "d": _decimal_text,
    "q": _quoted_text,
}
