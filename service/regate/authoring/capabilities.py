"""What Regate's Rego can do, and what a policy needs of it, in OPA's format for capabilities."""

from collections.abc import Iterable, Iterator, Sequence

from regate.rego.builtins import BUILTINS
from regate.rego.catalogue import CATALOGUE
from regate.rego.restrictions.capabilities import COMPILED_AWAY, Capabilities
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import OPERATOR_NAMES
from regate.rego.syntax.lexer import V1_WORDS
from regate.rego.syntax.terms import MEMBER, MEMBER_WITH_KEY
from regate.rego.syntax.tree import Node, walk
from regate.rego.typecheck import types
from regate.rego.typecheck.documents import Signature, signature_of
from regate.rego.values import Object

_BOOLEAN = types.SCALARS["boolean"]
# The compiler handles these itself, and `print`, which takes any number of operands.
_COMPILED = {
    "assign": Signature((types.ANY, types.ANY), _BOOLEAN),
    "eq": Signature((types.ANY, types.ANY), _BOOLEAN),
    "rego.metadata.chain": Signature((), types.ANY_ARRAY),
    "rego.metadata.rule": Signature((), types.ANY),
}
_NAMES = frozenset({*CATALOGUE, *COMPILED_AWAY})
_INFIX = {name: mark for mark, name in OPERATOR_NAMES.items()}
_INFIX |= {".".join(MEMBER): "in", ".".join(MEMBER_WITH_KEY): "in"}
_V0_FEATURES = ("rego_v1_import", "rule_head_ref_string_prefixes", "rule_head_refs")


def current_capabilities(version: nodes.RegoVersion) -> Object:
    features = ["template_strings"] if version else _V0_FEATURES
    return {
        "builtins": _declarations(_NAMES),
        "future_keywords": sorted({"not", *(() if version else V1_WORDS)}),
        "features": sorted(["keywords_in_refs", "rego_v1", *features]),
    }


def release_capabilities(release: Capabilities) -> Object:
    """From v1 on, OPA leaves out what the feature `rego_v1` implies."""
    implied = {*V1_WORDS, *_V0_FEATURES} if "rego_v1" in release.features else set()
    listed = {
        "builtins": _declarations(release.builtins),
        "future_keywords": sorted(release.future_keywords - implied),
        "features": sorted(release.features - implied),
    }
    return {name: each for name, each in listed.items() if each}


def required_capabilities(modules: Sequence[nodes.Module]) -> Object:
    """The built-ins are those that the source names, or writes as operators."""
    called = {name for each in modules for node in walk(each.rules) for name in _calls(node)}
    features = {feature for module in modules for feature in _features(module)}
    if "internal.template_string" in called:
        features.add("template_strings")
    required = {
        "builtins": _declarations(called & _NAMES),
        "future_keywords": sorted({word for each in modules for word in _future_keywords(each)}),
        "features": sorted(features),
    }
    return {name: listed for name, listed in required.items() if listed}


def _calls(node: Node) -> Iterator[str]:
    if type(node) is nodes.Call:
        yield ".".join(node.name)
    elif type(node) is nodes.Unify:
        yield "eq"
    elif type(node) is nodes.TemplateString:
        yield "internal.template_string"


def _features(module: nodes.Module) -> Iterator[str]:
    if module.version == 1:
        yield "rego_v1"
        return
    for rule in (rule for rule in module.rules if len(rule.path) > 1):
        is_static = all(type(step) is nodes.Constant for step in rule.path[:-1])
        yield "rule_head_ref_string_prefixes" if is_static else "rule_head_refs"


def _future_keywords(module: nodes.Module) -> set[str]:
    paths = [each.path for each in module.imports if each.path[0] == "future"]
    words = {word for path in paths for word in path[2:3] or (*V1_WORDS, "not")}
    return words - V1_WORDS if module.version == 1 else words


def _declarations(names: Iterable[str]) -> list[Object]:
    return [_declaration(name) for name in sorted(names)]


def _declaration(name: str) -> Object:
    if name == "print":
        return {"name": name, "decl": {"type": "function", "variadic": _type(types.ANY)}}
    signature = _COMPILED.get(name) or signature_of(BUILTINS[name])
    function = {"type": "function", "result": _type(signature.result)}
    operands = {"args": list(map(_type, signature.operands))} if signature.operands else {}
    listed = CATALOGUE.get(name)
    marks = {
        "infix": _INFIX.get(name),
        "relation": listed and listed.relation,
        "deprecated": listed and listed.deprecated,
        "nondeterministic": listed and listed.nondeterministic,
    }
    return {"name": name, "decl": function | operands} | {k: v for k, v in marks.items() if v}


def _type(kind: types.Type) -> Object:
    match kind:
        case types.ArrayOf():
            return {"type": "array", "dynamic": _type(kind.item)}
        case types.SetOf():
            return {"type": "set", "of": _type(kind.member)}
        case types.ObjectOf():
            entry = {"key": _type(kind.key), "value": _type(kind.value)}
            return {"type": "object", "dynamic": entry}
        case types.OneOf():
            return {"type": "any", "of": list(map(_type, sorted(kind.choices, key=str)))}
    return {"type": str(kind)}
