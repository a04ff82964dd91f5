"""Whether the API server would take a policy's expressions, and have the budget to run them."""

from collections.abc import Sequence
from typing import NamedTuple

from regate.admission.export.translation.expressions import Expr

# `kubectl apply` keeps a copy of the policy in an annotation, which has room for 256 KiB.
_MAX_BYTES = 220_000
_MAX_CHARACTERS = 99_000  # in one expression, less room for an exception's test
_MAX_DEPTH = 200  # the parser stops at 250
_MAX_COST, _MAX_TOTAL_COST = 1_000_000, 10_000_000
# The sizes for which cost is estimated: a list of the object, and a list in an item of that.
_LONG_LIST, _SHORT_LIST = 50, 5
_TEXT = 50  # characters, in a string that is searched


class Written(NamedTuple):
    expr: Expr
    text: str


def excess(expressions: Sequence[Written]) -> str:
    """Which limit they pass, if any."""
    texts = [each.text for each in expressions]
    if sum(map(_stored_size, texts)) > _MAX_BYTES or any(len(t) > _MAX_CHARACTERS for t in texts):
        return "it needs more CEL than a policy can hold"
    if any(_depth(each.expr) > _MAX_DEPTH for each in expressions):
        return "its CEL would be nested too deeply"
    costs = [_cost(each.expr) for each in expressions]
    # A message evaluates the variables afresh.
    if 2 * sum(costs) > _MAX_TOTAL_COST or any(cost > _MAX_COST for cost in costs):
        return f"its CEL could run out of budget on a list of {_LONG_LIST} items"
    return ""


def _stored_size(text: str) -> int:
    """Go's JSON writes six bytes for each of `&<>`."""
    escapes = sum(map(text.count, '"\\\n')) + 5 * sum(map(text.count, "&<>"))
    return len(text.encode()) + escapes


def _depth(expr: Expr) -> int:
    own = len(expr.parts) - 1 if expr.form == "operator" else 1
    return own + max(map(_depth, expr.parts), default=0)


def _cost(expr: Expr) -> int:
    """An estimate, in the API server's units, if no `&&` or `||` ends early."""
    if expr.form == "loop":
        body, *domains = expr.parts
        return sum(map(_cost, domains)) + _length(domains[0]) * (3 + _cost(body))
    if expr.form in ("if", "guarded"):
        return _cost(expr.parts[0]) + max(map(_cost, expr.parts[1:]))
    if expr.form != "text" and expr.form != "operator":
        return sum(map(_cost, expr.parts))
    if _is_literal(expr):
        return 0
    own = 1 + "".join(expr.words).count(".")
    if expr.words[1:2] in ((".matches(",), (".find(",), (".findAll(",)):
        own += expr.parts[1].size // 4 * _TEXT // 10
    elif expr.words[1:2] in ((".startsWith(",), (".endsWith(",), (".contains(",)):
        own += _TEXT // 10
    elif expr.words[1:2] == (" in ",):
        own += _length(expr.parts[1])
    return own + sum(map(_cost, expr.parts))


def _is_literal(expr: Expr) -> bool:
    if expr.parts:
        return expr.words[:1] in (("[",), ("{",), ("dyn(",)) and all(map(_is_literal, expr.parts))
    is_constant = expr.words[0].isidentifier() and not expr.free  # such as `null`, or a type
    return is_constant or expr.words[0][0] in '"-0123456789'


def _length(items: Expr) -> int:
    if items.words[:1] == ("[",):
        return len(items.parts)
    if items.words == ("dyn(", ")"):
        return _length(items.parts[0])
    return _SHORT_LIST if items.free else _LONG_LIST
