"""The template's own message for a denial: that of the first violation which CEL comes to."""

from collections.abc import Hashable, Sequence
from itertools import groupby

from regate.admission.export.translation.expressions import (
    NO_TEXT,
    TRUE,
    Expr,
    choice,
    code,
    list_of,
    loop,
    operator,
    refused,
    variable,
)
from regate.admission.export.translation.formats import sprintf
from regate.admission.export.translation.operands import Operand, array_of
from regate.admission.export.translation.translator import Translator
from regate.rego.location import NOWHERE, Location
from regate.rego.partial.residual import (
    Call,
    Collection,
    Constant,
    Each,
    Generator,
    Term,
    When,
    Yield,
)
from regate.rego.values import Value

_TEXT = variable("_text")


def message_term(leaf: Yield) -> Term:
    """The leaf gives an array of one violation. This is its `msg`, or else all of it."""
    violation = _part(leaf.value, 0) or leaf.value
    return _part(violation, "msg") or violation


def _part(term: Term, key: Value) -> Term | None:
    if type(term) is Constant and type(term.value) is (list if key == 0 else dict):
        return Constant(term.value[key]) if key == 0 or key in term.value else None
    if type(term) is Collection and key == 0:
        return term.items[0]
    if type(term) is Collection and term.kind == "object":
        for name, value in zip(term.items[::2], term.items[1::2], strict=True):
            if type(name) is Constant and name.value == key:
                return value
    return None


def wording(leaf: Yield) -> Hashable:
    """Violations with one wording make one validation."""
    term = message_term(leaf)
    return term.identity if type(term) is Constant else (*format_sites(term),)


def format_sites(term: Term) -> list[Location]:
    if type(term) is Collection:
        return [site for item in term.items for site in format_sites(item)]
    if type(term) is Call and term.name == "sprintf":
        return [term.location, *format_sites(term.args[1])]
    return []


def first_message(translator: Translator, generators: Sequence[Generator]) -> Expr:
    """It is empty if there is no violation."""
    alike = groupby(_texts(translator, generators), _without_domain)
    texts = [_merged(list(group)) for _, group in alike]
    if len(texts) == 1:
        return texts[0]
    return _first(list_of([code("string($)", each) for each in texts]))


def _texts(translator: Translator, generators: Sequence[Generator]) -> list[Expr]:
    """A message for each generator, or for a loop a list of them."""
    texts = []
    for each in generators:
        if type(each) is Yield:
            found = _shown(translator, message_term(each))
            is_text = "string" in found.types
            texts.append(found.as_type("string") if is_text else refused("no text", NOWHERE))
        elif type(each) is When:
            if (test := translator.condition(each)) == TRUE:
                texts += _texts(translator, each.then)
            else:
                texts.append(choice(test, first_message(translator, each.then), NO_TEXT))
        elif type(each) is Each:
            _, domain, variables, inner = translator.enter(each, each.then)
            texts.append(loop("transformList", domain, variables, first_message(inner, each.then)))
    return texts


def _shown(translator: Translator, term: Term) -> Operand:
    match term:
        case Call("sprintf", (template, Collection("array", items)), at):
            values = array_of([_shown(translator, item) for item in items], at)
            return sprintf(at, translator.term(template, at), values, is_message=True)
    return translator.term(term, NOWHERE)


def _without_domain(text: Expr) -> Hashable:
    return (text.words, text.parts[0]) if text.form == "loop" else text


def _merged(alike: list[Expr]) -> Expr:
    first = alike[0]
    if first.form != "loop":
        return first
    if len(alike) == 1:
        return _first(first)
    lists = Expr("loop", first.words, (first.parts[0], *(each.parts[1] for each in alike)))
    return _first(loop("map", lists, [each := variable("_texts")], _first(each)))


def _first(texts: Expr) -> Expr:
    return code("$[?0].orValue('')", loop("filter", texts, [_TEXT], operator(_TEXT, "!=", NO_TEXT)))
