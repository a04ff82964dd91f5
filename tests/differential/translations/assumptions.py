"""Which of the guide's assumptions a request breaks, seen in Rego's own evaluation of it.

A policy may end in one of these errors only if the Rego did meet such a value. Nothing here comes
from the translator.
"""

import re
from contextlib import suppress
from unittest.mock import patch

from regate import RegoError
from regate.rego.builtins.registry import CallSite
from regate.rego.partial import atoms, bodies, evaluator
from regate.rego.runtime.access import values_of
from regate.rego.runtime.context import Options
from regate.rego.values import NUMBER_TYPES, to_ratio

PATIENT = Options(timeout=120)
# A pattern for the error of each.
ERRORS = {
    "integer": "an integer is required",
    "64 bits": "integer overflow",
    "plain number": "a number must be written in plain decimal digits",
    "15 digits": "a number this close to its limit",
    "quantity": "a quantity must be a short decimal number",
    "ASCII": "only (in )?ASCII",
    "printable": "cannot be printed with|only plain ASCII can be quoted",
    "order of collections": "two lists or two objects cannot be compared",
    "order of a set": "only a set of strings can be put in order",
    "key of object.get": "the key of `object.get` must not be a list",
    "field of a list": "unsupported index type 'string' in list",
}
# They are noted for any loop over such a set, and for a key that is written out too.
SEEN_TOO_OFTEN = {"order of a set", "key of object.get"}

_OF_INTEGERS = ("plus", "minus", "mul", "rem", "abs", "substring", "array.slice")
_ORDERS = ("lt", "lte", "gt", "gte")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?")
_SHORT_QUANTITY = re.compile(r"(\d{1,15}|\d{0,7}\.\d{1,8}|\d{1,14}\.\d?)[A-Za-z]*")


def broken_assumptions(rules, input, *, is_built_in):
    """Their names."""
    broken = set()
    call, equality = CallSite.call, atoms.equality
    entries, fields, item = bodies.entries_of, evaluator.lookup_names, evaluator.lookup

    def note(checks):
        broken.update(name for name, is_broken in checks if is_broken)

    def watch_call(self, context, *operands):
        result = call(self, context, *operands)
        note(_checks(self.builtin.name, result, *operands))
        return result

    def watch_equality(left, right, at):
        note(_checks("equal", None, left, right))
        return equality(left, right, at)

    def watch_loop(source):
        note([("order of a set", _is_mixed_set(source))])
        return entries(source)

    def watch_item(source, key, at, **options):
        note([("integer", isinstance(key, float))])
        return item(source, key, at, **options)

    def watch_fields(source, names, at, **options):
        value = source
        for name in names:
            note([("field of a list", is_built_in and type(value) is list)])
            value = value.get(name) if type(value) is dict else None
        return fields(source, names, at, **options)

    with (
        patch.object(CallSite, "call", watch_call),
        patch.object(atoms, "equality", watch_equality),
        patch.object(bodies, "entries_of", watch_loop),
        patch.object(evaluator, "lookup_names", watch_fields),
        patch.object(evaluator, "lookup", watch_item),
        suppress(RegoError),
    ):
        # Under `with`, partial evaluation takes every step itself, and runs no compiled code.
        query = "_ = data.t.violation with input.watched as true"
        rules.partial(query, input, unknowns=["data.nothing"], options=PATIENT)
    return broken


def _checks(name, result, first=None, second=None, *others):
    """Each assumption about a call of the built-in, and whether these operands break it."""
    numbers = [each for each in (first, second, *others) if type(each) in NUMBER_TYPES]
    is_text = type(first) is str
    if name in _OF_INTEGERS:
        yield "integer", not all(map(_is_int64, numbers))
        yield "64 bits", type(result) is int and not _is_int64(result)
    elif name in (*_ORDERS, "equal", "neq"):
        yield "15 digits", len(numbers) == 2 and _are_close(*map(to_ratio, numbers))
        is_collection = type(first) in (list, dict) and type(first) is type(second)
        yield "order of collections", name in _ORDERS and is_collection
    elif name == "to_number" and is_text:
        yield "plain number", not _PLAIN_NUMBER.fullmatch(first)
        yield "15 digits", len(first) > 15
    elif name.startswith("units.") and is_text:
        yield "quantity", not _SHORT_QUANTITY.fullmatch(first)
    elif name in ("lower", "upper") or (name, second) == ("replace", ""):
        yield "ASCII", is_text and not first.isascii()
    elif name == "sprintf" and type(second) is list:
        yield from _printing(zip(re.findall("%(.)", first), second, strict=True))
    elif name == "internal.template_string":
        yield from _printing(("v", value) for part in first for value in values_of(part))
    is_large = any(abs(each) >= 2**53 for each in numbers)
    yield "15 digits", name in ("mul", "div", "to_number") and is_large
    yield "order of a set", name == "sort" and _is_mixed_set(first)
    yield "integer", name == "internal.member_3" and isinstance(first, float)
    if name == "object.get" and type(second) is list:
        yield "key of object.get", True
        yield "integer", any(isinstance(step, float) for step in second)


def _printing(pairs):
    for verb, value in pairs:
        is_printed = {
            "v": value is None or type(value) in (str, bool) or _is_int64(value),
            "s": type(value) is str,
            "d": _is_int64(value),
            "q": type(value) is str and not re.search(r'[^ -~]|["\\]', value),
        }
        yield "printable", not is_printed[verb]
        yield "order of a set", _is_mixed_set(value)


def _is_int64(value):
    return type(value) is int and -(2**63) <= value < 2**63


def _are_close(one, other):
    return abs(one - other) * 10**13 <= abs(other) and one != other


def _is_mixed_set(value):
    return type(value) is frozenset and any(type(each) is not str for each in value)
