"""What a tree says, apart from its spelling: a key that is equal for trees that mean the same.

The keys of terms also sort as OPA sorts the members of a set.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, TypeAlias

from regate.rego.syntax import nodes
from regate.rego.syntax.json_tree import TYPE_ORDER
from regate.rego.syntax.printer.operators import normal_form
from regate.rego.syntax.tree import describe, is_unconditional, walk
from regate.rego.values import COLLECTION_TYPES, from_key, order_key, rego_text

Shape: TypeAlias = tuple[Any, ...]

_RANKS = {kind: rank for rank, kind in enumerate(TYPE_ORDER)}


def expanded(term: nodes.Term) -> nodes.Term:
    """A constant that only analysis makes, as the term that the parser would have made."""
    if not isinstance(term, nodes.Constant):
        return term
    value, place = term.value, term.location
    if type(term) is nodes.FunctionName:
        head, steps = nodes.Var(value[0], place), [nodes.Constant(key, place) for key in value[1:]]
        return nodes.Ref(head, tuple(steps), place) if steps else head
    if type(value) not in COLLECTION_TYPES:
        return term
    if type(value) is list:
        return nodes.ArrayTerm(tuple(nodes.Constant(item, place) for item in value), place)
    keys = tuple(nodes.Constant(from_key(key), place) for key in value)
    if type(value) is dict:
        items = (nodes.Constant(item, place) for item in value.values())
        return nodes.ObjectTerm(tuple(zip(keys, items, strict=True)), place)
    return nodes.SetTerm(keys, place)


def distinct(members: Iterable[nodes.Term]) -> list[nodes.Term]:
    """Without repeats. Each `_` is another variable."""
    first: dict[object, nodes.Term] = {}
    for member in members:
        wild = any(type(node) is nodes.Var and node.name == "_" for node in walk([member]))
        first.setdefault(member if wild else term_shape(member), member)
    return list(first.values())


def term_shape(term: nodes.Term) -> Shape:
    term = expanded(term)
    if type(term) is nodes.Var and term.name in nodes.ROOTS:
        term = nodes.Ref(term, (), term.location)
    return (_RANKS[describe(term)], *_parts(term))


def _parts(term: nodes.Term) -> Iterable[Any]:
    match term:
        case nodes.Constant():
            return order_key(term.value)
        case nodes.Var():
            return [term.name]
        case nodes.Ref(head=nodes.Var(name=name)):
            return [(_RANKS["var"], name), *map(term_shape, term.path)]
        case nodes.Ref():
            return map(term_shape, (term.head, *term.path))
        case nodes.Call():
            return [term.name, *map(term_shape, term.args)]
        case nodes.ArrayTerm():
            return map(term_shape, term.items)
        case nodes.SetTerm():
            return sorted(map(term_shape, distinct(term.items)))
        case nodes.ObjectTerm():
            return sorted((term_shape(key), term_shape(value)) for key, value in term.entries)
        case nodes.Comprehension():
            return [_terms(term.key, term.value), _body(term.body)]
        case nodes.TemplateString():
            return _template(term)


def fixed_text(part: str | nodes.Expr) -> str | None:
    """The text that a part of a template string always gives, as `{1}` gives `1`."""
    if isinstance(part, str):
        return part
    if type(part.form) is not nodes.Constant or part.withs:
        return None
    value = part.form.value
    return (
        None
        if type(value) in COLLECTION_TYPES
        else value
        if type(value) is str
        else rego_text(value)
    )


def _template(template: nodes.TemplateString) -> Iterable[Shape]:
    for is_fixed, run in groupby(template.parts, lambda part: fixed_text(part) is not None):
        if not is_fixed:
            yield from (("expression", _expr(part)) for part in run if not isinstance(part, str))
        elif text := "".join(fixed_text(part) or "" for part in run):
            yield "text", text


def _terms(*terms: nodes.Term | None) -> Shape:
    return tuple(term_shape(term) for term in terms if term)


def _body(body: nodes.Body) -> Shape:
    return tuple(map(_expr, body))


def _expr(expr: nodes.Expr) -> Shape:
    withs = tuple(_terms(each.target, each.value) for each in expr.withs)
    return expr.negated, _form(normal_form(expr.form, negated=expr.negated)), withs


def _form(form: nodes.Form) -> Shape:
    match form:
        case nodes.Unify():
            return "unify", form.declares, _terms(form.left, form.right)
        case nodes.SomeDecl():
            return "some", _terms(*form.names)
        case nodes.SomeIn():
            return "some in", _terms(form.key, form.value, form.domain)
        case nodes.Every():
            return "every", _terms(form.key, form.value, form.domain), _body(form.body)
        case nodes.NotBody():
            return "not", _body(form.body)
    return "term", term_shape(form)


def rule_shape(rule: nodes.Rule) -> Shape:
    """`:=` and `=` in a head mean the same."""
    branches = tuple(
        (term_shape(branch.value), () if is_unconditional(branch.body) else _body(branch.body))
        for branch in rule.branches
    )
    head = rule.name, _terms(*rule.path), _terms(*rule.args or ()), rule.contains, rule.default
    return head, branches
