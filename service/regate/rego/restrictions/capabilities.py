"""What a host offers to policies, as OPA's capabilities file says it."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any

import msgspec
from msgspec import Struct

from regate.rego.catalogue import CATALOGUE, Declaration
from regate.rego.values import Number, Value

# Built-ins to OPA, which Regate's compiler replaces with other things.
COMPILED_AWAY = frozenset({"assign", "eq", "print", "rego.metadata.chain", "rego.metadata.rule"})

_SCALARS = {"null": type(None), "boolean": bool, "number": Number, "string": str}


class Capabilities(Struct, frozen=True, kw_only=True):
    builtins: frozenset[str]
    future_keywords: frozenset[str]
    features: frozenset[str]
    allow_net: tuple[str, ...] | None = None  # None allows any host
    foreign: Mapping[str, Declaration] = {}  # those of the built-ins that Regate does not have

    def key(self) -> object:
        """For the cache: equal in every process."""
        return sorted(self.builtins), sorted(self.future_keywords), sorted(self.features)


class _Type(Struct):
    type: str
    of: "_Type | list[_Type] | None" = None
    static: list[Any] | None = None
    dynamic: dict[str, Any] | None = None


class _Signature(Struct):
    args: list[_Type] | None = None
    result: _Type | None = None
    variadic: _Type | None = None


class _Builtin(Struct):
    name: str
    decl: _Signature
    deprecated: bool = False
    relation: bool = False


class _File(Struct, forbid_unknown_fields=True):
    """An unknown field is refused, since a misspelt `allow_net` would allow every host."""

    builtins: list[_Builtin] | None = None
    future_keywords: list[str] | None = None
    features: list[str] | None = None
    allow_net: list[str] | None = None
    wasm_abi_versions: Any = None


def parse_capabilities(document: Value) -> Capabilities:
    """Raises `ValueError` or `msgspec.ValidationError`."""
    file = msgspec.convert(document, _File)
    builtins = {each.name: each for each in file.builtins or ()}
    foreign = builtins.keys() - CATALOGUE.keys() - COMPILED_AWAY
    return Capabilities(
        builtins=frozenset(builtins),
        future_keywords=frozenset(file.future_keywords or ()),
        features=frozenset(file.features or ()),
        allow_net=None if file.allow_net is None else tuple(file.allow_net),
        foreign={name: _declaration(builtins[name]) for name in sorted(foreign)},
    )


def _declaration(builtin: _Builtin) -> Declaration:
    signature = builtin.decl
    if signature.variadic:
        raise ValueError(f"{builtin.name} takes any number of operands, which only `print` may")
    return Declaration(
        "",
        tuple(map(_annotation, signature.args or ())),
        _annotation(signature.result) if signature.result else Any,
        nondeterministic=True,
        deprecated=builtin.deprecated,
        relation=builtin.relation,
    )


def _annotation(kind: _Type) -> Any:
    """As `builtins.registry` describes them. An object's keys and a tuple's items are lost."""
    match kind:
        case _Type("any", of=list() as choices) if choices:
            return reduce(or_, map(_annotation, choices))
        case _Type("any"):
            return Any
        case _Type("set", of=_Type() as member):
            return GenericAlias(frozenset, _annotation(member))
        case _Type("array", static=None, dynamic=dict() as item):
            return GenericAlias(list, _annotation(msgspec.convert(item, _Type)))
        case _Type("array" | "object" | "set"):
            return {"array": list, "object": dict, "set": frozenset}[kind.type]
    if kind.type not in _SCALARS:
        raise ValueError(f"unsupported type {kind.type!r}")
    return _SCALARS[kind.type]
