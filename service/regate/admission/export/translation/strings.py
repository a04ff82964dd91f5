"""Rego's built-ins for strings and regular expressions. Both languages use Go's RE2."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from regate.admission.export.translation.expressions import (
    FALSE,
    NO_ITEMS,
    NO_TEXT,
    TRUE,
    ZERO,
    Expr,
    added,
    all_of,
    any_of,
    choice,
    code,
    dyn,
    exists,
    failure,
    fresh,
    guarded,
    matches,
    negation,
    operator,
    refused,
    scalar,
    size,
    truth,
)
from regate.admission.export.translation.formats import sprintf
from regate.admission.export.translation.lists import are_strings
from regate.admission.export.translation.numbers import is_whole, whole
from regate.admission.export.translation.operands import (
    Operand,
    are_equal,
    constant,
    integer,
    typed,
    unavailable,
)
from regate.admission.export.translation.rego import call_builtin
from regate.compat.glob import glob_of
from regate.rego.location import Location
from regate.rego.values import UNDEFINED

# The only letters beyond ASCII whose other case is in it.
_INTO_ASCII = {"lower": {"\u212a": "k", "\u0130": "i"}, "upper": {"\u017f": "S", "\u0131": "I"}}
_ASCII = scalar(r"^[\x00-\x7f]*$")


def _of_strings(result: str, write: Callable[..., Expr]) -> Callable[..., Operand]:
    def apply(at: Location, *operands: Operand) -> Operand:
        defined = all_of(*(each.has_type("string") for each in operands))
        made = typed(result, write(*(each.as_type("string") for each in operands)), at, defined)
        return replace(made, holds_strings=result == "array")

    return apply


_starts, _ends = partial(code, "$.startsWith($)"), partial(code, "$.endsWith($)")


def _without_prefix(text: Expr, prefix: Expr) -> Expr:
    rest = code("$.substring($)", text, size(prefix), is_partial=True)
    return guarded(_starts(text, prefix), rest, text)


def _without_suffix(text: Expr, suffix: Expr) -> Expr:
    end = operator(size(text), "-", size(suffix))
    return guarded(_ends(text, suffix), code("$.substring(0, $)", text, end, is_partial=True), text)


def _trim(at: Location, source: Operand, cutset: Operand, *, left: bool, right: bool) -> Operand:
    if type(cutset.known) is not str:
        return unavailable("the characters to trim must be known", at)
    text = source.as_type("string")
    listed = "".join(rf"\x{{{ord(each):x}}}" for each in cutset.known)
    if listed and left:
        text = code("$.substring(size($.find($)))", text, text, scalar(f"^[{listed}]*"))
    if listed and right:
        text = code("$.find($)", text, scalar(f"(?s)^.*[^{listed}]"))
    return typed("string", text, at, source.has_type("string"))


def _recased(name: str, text: Expr) -> Expr:
    other = failure(f"`{name}` takes only ASCII here", text)
    return choice(matches(text, _ASCII), code(f"$.{name}Ascii()", text), other)


def recased_for_ascii(name: str, source: Operand) -> Expr:
    """Equal to some ASCII text exactly if the result of `lower` or `upper` is."""
    text = code(f"$.{name}Ascii()", source.as_type("string"))
    for letter, plain in _INTO_ASCII[name].items():
        text = code("$.replace($, $)", text, scalar(letter), scalar(plain))
    return text


def _replace(at: Location, source: Operand, old: Operand, new: Operand) -> Operand:
    """Rego finds the empty text between the bytes of a character too."""
    made = _of_strings("string", partial(code, "$.replace($, $)"))(at, source, old, new)
    text, empty = source.as_type("string"), constant("", at)
    inserts = all_of(are_equal(old, empty), negation(are_equal(new, empty)))
    broken = failure("the empty text can be replaced only in ASCII", made.value)
    splits_a_character = all_of(inserts, negation(matches(text, _ASCII)))
    return replace(made, value=choice(splits_a_character, broken, made.value))


def _substring(at: Location, source: Operand, offset: Operand, length: Operand) -> Operand:
    text, start, count = source.as_type("string"), whole(offset), whole(length)
    starts_inside = operator(start, ">=", ZERO)
    defined = all_of(source.has_type("string"), is_whole(offset), is_whole(length), starts_inside)
    is_rest = truth(length.known < 0) if type(length.known) is int else operator(count, "<", ZERO)
    reaches_end = any_of(is_rest, operator(count, ">=", operator(size(text), "-", start)))
    part = choice(
        reaches_end,
        code("$.substring($)", text, start, is_partial=True),
        code("$.substring($, $)", text, start, operator(start, "+", count), is_partial=True),
    )
    is_inside = all_of(starts_inside, operator(start, "<", size(text)))
    return typed("string", guarded(is_inside, part, NO_TEXT), at, defined)


def _index_of(at: Location, source: Operand, sought: Operand) -> Operand:
    text, part = source.as_type("string"), sought.as_type("string")
    is_filled = operator(part, "!=", NO_TEXT)
    index = code("$.indexOf($)", code("string($)", text), part, is_partial=True)
    value = guarded(all_of(is_filled, code("$.contains($)", text, part)), index, scalar(-1))
    return integer(
        value, at, all_of(source.has_type("string"), sought.has_type("string"), is_filled)
    )


def _concat(at: Location, delimiter: Operand, parts: Operand) -> Operand:
    between = delimiter.as_type("string")
    if parts.items is not None:
        are_texts = all_of(*(each.has_type("string") for each in parts.items))
        row = [piece for each in parts.items for piece in (between, each.as_type("string"))]
        text = added(row[1:], NO_TEXT)
    else:
        are_texts = all_of(parts.has_type("array", "set"), are_strings(parts))
        joined = code("$.join($)", dyn(parts.value), between, is_partial=True)
        text = guarded(are_texts, joined, NO_TEXT)
    return typed("string", text, at, all_of(delimiter.has_type("string"), are_texts))


def _any_match(test: Callable[..., Expr], at: Location, texts: Operand, ends: Operand) -> Operand:
    def some(source: Operand, stem: str, body: Callable[[Expr], Expr]) -> Expr:
        each = fresh(texts.value, ends.value, stem=stem)
        items = source.members or (
            source.value if "set" in source.types else source.as_type("array")
        )
        in_list = exists(items, [each], body(each))
        as_list = guarded(are_strings(source), replace(in_list, is_partial=True), FALSE)
        return choice(source.has_type("string"), body(source.as_type("string")), as_list)

    valid = (
        any_of(each.has_type("string"), all_of(each.has_type("array", "set"), are_strings(each)))
        for each in (texts, ends)
    )
    found = some(texts, "_text", lambda text: some(ends, "_end", partial(test, text)))
    return typed("boolean", found, at, all_of(*valid))


def _pattern(pattern: Operand, at: Location) -> Expr:
    """Whether it is valid. CEL cannot tell, and so takes only a constant."""
    if type(pattern.known) is not str:
        return refused("a regular expression must not come from the request", at)
    return truth(call_builtin("regex.is_valid", pattern.known) is True)


def _matches(at: Location, pattern: Operand, source: Operand) -> Operand:
    is_valid = _pattern(pattern, at)
    found = matches(source.as_type("string"), pattern.value)
    defined = all_of(is_valid, source.has_type("string"))
    return typed("boolean", found if is_valid == TRUE else is_valid, at, defined)


def _find(at: Location, pattern: Operand, source: Operand, most: Operand) -> Operand:
    if type(most.known) is not int or (is_valid := _pattern(pattern, at)).refusal:
        return unavailable("the pattern and the count of `regex.find_n` must be known", at)
    found = code("$.findAll($, $)", source.as_type("string"), pattern.value, most.value)
    defined = all_of(is_valid, source.has_type("string"))
    made = typed("array", found if is_valid == TRUE else NO_ITEMS, at, defined)
    return replace(made, holds_strings=True)


def _glob(at: Location, pattern: Operand, delimiters: Operand, source: Operand) -> Operand:
    if pattern.known is UNDEFINED or delimiters.known is UNDEFINED:
        return unavailable("a glob must not come from the request", at)
    if call_builtin("glob.match", pattern.known, delimiters.known, "") is UNDEFINED:
        return typed("boolean", FALSE, at, FALSE)
    stops = None if delimiters.known is None else tuple(delimiters.known)
    if not (regex := glob_of((pattern.known, stops)).regex):
        return unavailable("CEL has no exact equivalent of this glob", at)
    return _matches(at, constant(regex, at), source)


STRING_FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "concat": _concat,
    "contains": _of_strings("boolean", partial(code, "$.contains($)")),
    "endswith": _of_strings("boolean", _ends),
    "glob.match": _glob,
    "indexof": _index_of,
    "lower": _of_strings("string", partial(_recased, "lower")),
    "re_match": _matches,
    "regex.find_n": _find,
    "regex.match": _matches,
    "replace": _replace,
    "split": _of_strings("array", partial(code, "$.split($)")),
    "sprintf": sprintf,
    "startswith": _of_strings("boolean", _starts),
    "strings.any_prefix_match": partial(_any_match, _starts),
    "strings.any_suffix_match": partial(_any_match, _ends),
    "substring": _substring,
    "trim": partial(_trim, left=True, right=True),
    "trim_left": partial(_trim, left=True, right=False),
    "trim_prefix": _of_strings("string", _without_prefix),
    "trim_right": partial(_trim, left=False, right=True),
    "trim_space": _of_strings("string", partial(code, "$.trim()")),
    "trim_suffix": _of_strings("string", _without_suffix),
    "upper": _of_strings("string", partial(_recased, "upper")),
}
