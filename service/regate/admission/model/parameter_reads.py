"""Warns where a template's Rego reads `input.parameters` as its own schema does not allow."""

from regate.admission.model.parameters import is_closed
from regate.admission.model.rules import OUTPUT_RULES, Rules
from regate.admission.model.templates import Template
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import RuleNode, constant_prefix
from regate.rego.errors import RegoError
from regate.rego.schemas.checking import input_errors
from regate.rego.syntax.nodes import Expr, Ref
from regate.rego.syntax.tree import walk
from regate.rego.typecheck.types import ANY, SCALARS, ArrayOf, ObjectOf, Record, Type, union
from regate.rego.values import Value

PARAMETER_WARNING = "admission_parameter_warning"


def parameter_warnings(template: Template) -> list[RegoError]:
    if not (rules := template.rules) or (parameters := _type_of(template.schema)) is ANY:
        return []
    key = ("parameters", template.kind, rules.package, template.schema)
    return rules.policy.remember(key, lambda: _warnings(template.kind, rules, parameters))


def _warnings(kind: str, rules: Rules, parameters: Type) -> list[RegoError]:
    analysis = rules.policy.analysis
    outputs = {(*rules.package, name) for name in OUTPUT_RULES} & analysis.uses.keys()
    reached = analysis.reach(outputs)
    replacing = [n.path for n in analysis.order if n.path in reached and _replaces_parameters(n)]
    reached -= analysis.reach({used for path in replacing for used in analysis.uses[path]})
    nodes = [node for node in analysis.order if node.path in reached]
    input = Record({"parameters": parameters}, is_open=True, is_partial=True)
    where = f"given the schema of {kind}'s parameters"
    return [
        RegoError(PARAMETER_WARNING, f"{error.message}, {where}", error.location, error.hint)
        for error in input_errors(analysis, nodes, input)
    ]


def _replaces_parameters(node: RuleNode) -> bool:
    """What such a rule uses may be given anything."""
    targets = (w.target for expr in walk(node.rules) if type(expr) is Expr for w in expr.withs)
    return any(
        not isinstance(target, Ref) or constant_prefix(target.path)[:1] in ([], ["parameters"])
        for target in targets
        if is_root(target, "input")
    )


def _type_of(schema: Value) -> Type:
    """Takes what `read_schema` gives. The type admits all that `read_parameters` does."""
    if type(schema) is not dict:
        return ANY
    names = schema.get("type", "object" if schema.get("properties") else [])
    return union(_named(name, schema) for name in ([names] if type(names) is str else names))


def _named(name: str, schema: dict[str, Value]) -> Type:
    if name == "array":
        return ArrayOf(_type_of(schema.get("items")))
    if name != "object":
        return SCALARS["number" if name == "integer" else name]
    if not (known := schema.get("properties")):
        return ObjectOf(SCALARS["string"], _type_of(schema.get("additionalProperties")))
    fields = {key: _type_of(inner) for key, inner in known.items()}
    is_open = not is_closed(schema) and schema.get("additionalProperties") is not False
    return Record(fields, is_open=is_open, is_partial=True)
