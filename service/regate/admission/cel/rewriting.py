"""Rewrites a parsed expression so that the library evaluates it as the API server would.

Each rule is CEL in which `A`, `B` and `C` stand for parts of what it replaces. It binds `X` to `A`,
so that `A` is evaluated once.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias

from regate.admission.cel.errors import CelError
from regate.admission.cel.messages import MESSAGES
from regate.admission.cel.registry import OVERLOADS
from regate.rego.errors import suggestion

Expr: TypeAlias = Any  # a node of the syntax tree

DISPATCH = "kubernetes"  # the one function through which Kubernetes' are called

# To the API server, null and the scalars have no fields. To the library, asking is an error.
_HAS_PARTS = (
    "(type(X) == type(optional.none()) ? X.hasValue() && type(X.value()) in [type({}), type([])] "
    ": type(X) in [type({}), type([])])"
)
_HAS = f"{_HAS_PARTS} && B"
_OPTIONAL = f"{_HAS_PARTS} ? B : optional.none()"
# After one optional step, each that follows is optional too.
_OPTIONAL_STEPS = {"_?._": "_?._", "_[?_]": "_[?_]", "_[_]": "_[?_]"}
# The library gives only a duration's last second.
_MILLISECONDS = "type(X) == type(duration('0s')) ? X.getSeconds() * 1000 + B : B"
_STRING = "type(X) in [type(B), type(C)] ? X.text : string(X)"
_STRICT = "type(X) == type('') ? B : C"
# The library reads text that the API server refuses, such as a number between spaces.
_CONVERSIONS = ("int", "uint", "double", "duration", "timestamp")
_X = MESSAGES["Expr"](ident={"name": "@x"})  # no expression can spell this name


class Rewriter:
    """For one template. Each of its variables becomes a slot of a `cel.@block`, which is lazy."""

    def __init__(self, parse: Callable[[str], Expr], slots: Mapping[str, int]) -> None:
        self._parse = cache(parse)
        self._slots = slots
        self._has_addresses = False  # whether `string` may be given an IP or a CIDR

    def rewrite(self, node: Expr, bound: frozenset[str] = frozenset()) -> bool:
        """Changes the tree in place. True if it is an optional step. Raises `CelError`."""
        if "variables" not in bound:
            if node.select.operand.ident.name == "variables":
                node.CopyFrom(self._variable(node.select))
                return False
            if node.ident.name == "variables":
                raise CelError("`variables` must be followed by a dot and a name")
        loop = node.loop
        inner = bound | {loop.variable, loop.second_variable, loop.accumulator}
        are_optional = [
            self.rewrite(child, bound if child is loop.range else inner)
            for child in _children(node)
        ]
        if step := self._optional_step(node, follows_one=any(are_optional[:1])):
            node.CopyFrom(self._filled(_OPTIONAL, next(_children(node)), step))
        elif replacement := self._replacement(node):
            node.CopyFrom(replacement)
        return step is not None

    def _variable(self, select: Expr) -> Expr:
        if (slot := self._slots.get(select.field)) is None:
            hint = suggestion(select.field, self._slots) or "define it before it is used"
            raise CelError(f"there is no variables.{select.field}: {hint}")
        return self._parse("true") if select.test_only else ident(f"@index{slot}")

    def _optional_step(self, node: Expr, *, follows_one: bool) -> Expr | None:
        name = node.call.function
        if name in _OPTIONAL_STEPS and (follows_one or "?" in name):
            return _call(_OPTIONAL_STEPS[name], _X, node.call.args[1])
        if follows_one and node.HasField("select") and not node.select.test_only:
            return _call("_?._", _X, self._text(node.select.field))
        return None

    def _replacement(self, node: Expr) -> Expr | None:
        name, operands = node.call.function, list(_children(node))
        self._has_addresses |= name in ("ip", "cidr")
        if node.select.test_only:
            test = {"operand": _X, "field": node.select.field, "test_only": True}
            return self._filled(_HAS, *operands, MESSAGES["Expr"](select=test))
        if name == "getMilliseconds" and len(operands) == 1:
            own = MESSAGES["Expr"](call={"function": name, "target": _X})
            return self._filled(_MILLISECONDS, *operands, own)
        if name == "string" and self._has_addresses:
            address = self._dispatched("ip", self._text("::"))
            block = self._dispatched("cidr", self._text("::/0"))
            return self._filled(_STRING, *operands, address, block)
        if name in _CONVERSIONS:
            checked = self._dispatched("@convertible", self._text(name), _X)
            return self._filled(_STRICT, *operands, _call(name, checked), _call(name, _X))
        if (qualified := f"{node.call.target.ident.name}.{name}") in OVERLOADS:
            return self._dispatched(qualified, *operands[1:])
        return self._dispatched(name, *operands) if name in OVERLOADS else None

    def _dispatched(self, name: str, *operands: Expr) -> Expr:
        return _call(DISPATCH, MESSAGES["Expr"](list={"elements": [self._text(name), *operands]}))

    def _text(self, text: str) -> Expr:
        return self._parse(json.dumps(text))

    def _filled(self, rule: str, *parts: Expr) -> Expr:
        named = dict(zip("ABC", parts, strict=False)) | {"X": _X}
        result = MESSAGES["Expr"]()
        result.CopyFrom(self._parse(f"cel.bind(X, A, {rule})"))
        result.loop.accumulator = _X.ident.name
        for node in list(_walk(result)):
            if node.ident.name in named:
                node.CopyFrom(named[node.ident.name])
        return result


def in_block(variables: list[Expr], result: Expr) -> Expr:
    """The result, with the rewritten variables in their slots."""
    block = _call("cel.@block", MESSAGES["Expr"](list={"elements": variables}), result)
    for number, node in enumerate(_walk(block), 1):
        node.id = number
    return block


def ident(name: str) -> Expr:
    return MESSAGES["Expr"](ident={"name": name})


def _children(node: Expr) -> Iterator[Expr]:
    """A call's target comes before its other operands."""
    for field, value in node.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from [each] if field.message_type.name == "Expr" else _children(each)


def _walk(node: Expr) -> Iterator[Expr]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _call(function: str, *operands: Expr) -> Expr:
    return MESSAGES["Expr"](call={"function": function, "args": operands})
