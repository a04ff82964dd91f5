"""`sprintf`. A value that CEL cannot print as Rego does is an error, never some other text."""

import re

from regate.admission.export.translation.expressions import (
    NO_TEXT,
    TRUE,
    Expr,
    added,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    failure,
    fresh,
    guarded,
    loop,
    matches,
    operator,
    refused,
    scalar,
    size,
)
from regate.admission.export.translation.operands import JSON, Operand, constant, typed
from regate.admission.export.translation.rego import call_builtin
from regate.rego.location import Location
from regate.rego.values import UNDEFINED

_VERB = re.compile(r"(%.?)", re.DOTALL)
_NEEDS_NO_ESCAPE = scalar(r"^[ !#-\[\]-~]*$")


def sprintf(
    at: Location, template: Operand, values: Operand, *, is_message: bool = False
) -> Operand:
    defined = all_of(template.has_type("string"), values.has_type("array"))
    pieces = _VERB.split(template.known) if type(template.known) is str else []
    verbs = [piece for piece in pieces[1::2] if piece != "%%"]
    if not pieces or values.items is None or len(verbs) != len(values.items):
        return typed("string", refused("CEL cannot follow this format", at), at, defined)
    items = iter(values.items)
    parts = [
        (_for_a_reader if is_message else formatted)(piece, next(items), at)
        if place % 2 and piece != "%%"
        else constant(piece.replace("%%", "%"), at).value
        for place, piece in enumerate(pieces)
    ]
    return typed("string", added(parts, NO_TEXT), at, defined)


def _for_a_reader(verb: str, item: Operand, at: Location) -> Expr:
    """No verdict depends on a message, so CEL's own way to print a value is close enough."""
    is_plain = item.known is not UNDEFINED or (item.is_always("string") and verb != "%q")
    if is_plain or item.is_always("set") or verb not in ("%v", "%s", "%d", "%q"):
        return formatted(verb, item, at)
    text = code("'%s'.format([$])", item.as_dyn())
    return (
        code("strings.quote($)", item.value if item.is_always("string") else text)
        if verb == "%q"
        else text
    )


def formatted(verb: str, item: Operand, at: Location) -> Expr:
    if verb not in ("%v", "%s", "%d", "%q"):
        return refused(f"CEL cannot follow the format {verb}", at)
    if item.known is not UNDEFINED:
        return constant(call_builtin("sprintf", verb, [item.known]), at).value
    if verb in ("%v", "%s") and item.types <= {"array", "set"}:
        return _listed(item)
    if item.is_always("object"):
        return refused("CEL cannot print an object", at)
    if verb == "%q":
        return _quoted(item)
    tests = {
        "%v": any_of(item.has_type("string"), item.is_int(), item.has_type("boolean")),
        "%s": item.has_type("string"),
        "%d": item.is_int(),
    }
    text = (
        item.value if item.is_always("string") else code("string($)", item.value, is_partial=True)
    )
    unprinted = failure(f"this value cannot be printed with {verb}", item.value)
    if verb == "%v":
        unprinted = choice(item.has_type("null"), scalar("null"), unprinted)
    return choice(tests[verb], guarded(tests[verb], text, NO_TEXT), unprinted)


def _quoted(item: Operand) -> Expr:
    text = item.as_type("string")
    is_plain = all_of(item.has_type("string"), matches(text, _NEEDS_NO_ESCAPE))
    unprinted = failure("only plain ASCII can be quoted", item.value)
    return choice(is_plain, added([scalar('"'), text, scalar('"')], NO_TEXT), unprinted)


def _listed(collection: Operand) -> Expr:
    each = fresh()
    quoted = loop("map", dyn(collection.value), [each], _quoted(Operand(each, JSON, collection.at)))
    is_set = collection.is_always("set")
    ends = [scalar(end) for end in ("{}" if is_set else "[]")]
    text = added([ends[0], code("$.join(', ')", quoted), ends[1]], NO_TEXT)
    is_filled = operator(size(collection.entries()), ">", scalar(0)) if is_set else TRUE
    return choice(is_filled, text, scalar("set()"))
