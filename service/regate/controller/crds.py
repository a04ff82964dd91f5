"""The CustomResourceDefinitions of policy, of constraints and of reports.

Those of Gatekeeper's kinds keep every field of a `spec`. Regate checks it, and can name the field
that a misspelt one was meant to be, where the API server would drop it.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import inspect

from regate.admission.model.constraints import ConstraintSpec
from regate.admission.model.templates import has_legacy_schema
from regate.controller.kinds import (
    CLUSTER_REPORTS,
    EXCEPTIONS,
    LAST_GOOD,
    POLICY_KINDS,
    REPORT_OUTCOMES,
    REPORTS,
    TEMPLATES,
    PolicyKind,
    constraint_kind,
    definition_name,
)
from regate.kube.discovery import APIResource
from regate.kube.objects import DEFINITION, object_at
from regate.rego.values import Object, Value

CONSTRAINT_LABEL = {"gatekeeper.sh/constraint": "yes"}

_KEEP = {"x-kubernetes-preserve-unknown-fields": True}
_OPEN: Object = {"type": "object", **_KEEP}
# With no status at all, Flux would take a new object for ready.
_STATUS = _OPEN | {"default": {"observedGeneration": -1}}


def _column(name: str, kind: str, path: str) -> Object:
    return {"name": name, "type": kind, "jsonPath": path}


_READY = _column("ready", "string", '.status.conditions[?(@.type=="Ready")].status')
_AGE = _column("age", "date", ".metadata.creationTimestamp")


def base_definitions(*, reports: bool = True) -> list[Object]:
    policies = [_policy_definition(kind) for kind in POLICY_KINDS]
    of_reports = [_report_definition(REPORTS, "polr"), _report_definition(CLUSTER_REPORTS, "cpolr")]
    return [*policies, _last_good_definition(), *(of_reports if reports else ())]


def own_definitions() -> dict[APIResource, Object]:
    """Those that a cluster with Gatekeeper's definitions lacks."""
    return {LAST_GOOD: _last_good_definition(), EXCEPTIONS.resource: _policy_definition(EXCEPTIONS)}


def _last_good_definition() -> Object:
    paths = {"of-kind": ".object.kind", "of-name": ".object.metadata.name"}
    columns = [_column(name, "string", path) for name, path in paths.items()]
    version = _version(LAST_GOOD.kind.version, {"object": _OPEN}, [*columns, _AGE])
    return _definition(LAST_GOOD, [version])


def constraint_definition(kind: str, template: Object | None) -> Object:
    """Without a template, it takes any parameters."""
    crd = object_at(template, "spec", "crd", "spec")
    spec = _schema_of(inspect.type_info(ConstraintSpec))
    spec["properties"]["enforcementAction"]["default"] = "deny"
    spec["properties"]["parameters"] = _parameters(template) if template else _KEEP
    columns = [
        _column("enforcement-action", "string", ".spec.enforcementAction"),
        _column("total-violations", "integer", ".status.totalViolations"),
        _READY,
        _column("enforced-by", "string", ".status.enforcedBy"),
    ]
    defined, properties = constraint_kind(kind), {"spec": spec, "status": _STATUS}
    versions = [_version(name, properties, columns) for name in _versions(defined)]
    names: Object = {"categories": ["constraint", "constraints"]}
    if short := object_at(crd, "names").get("shortNames"):
        names["shortNames"] = short
    definition = _definition(defined.resource, versions, names)
    definition["metadata"]["labels"] = CONSTRAINT_LABEL
    return definition


def _policy_definition(kind: PolicyKind) -> Object:
    def spec(version: str) -> Object:
        return _template_spec(is_legacy=version != "v1") if kind is TEMPLATES else _OPEN

    own = [_column(name, "string", f".spec.{name}") for name in ("expires", "reason")]
    columns = [_READY, *(own if kind is EXCEPTIONS else ()), _AGE]
    versions = [
        _version(name, {"spec": spec(name), "status": _STATUS}, columns) for name in _versions(kind)
    ]
    return _definition(kind.resource, versions)


def _template_spec(*, is_legacy: bool) -> Object:
    """A template is stored as v1, so what its own version implies must be written into it."""
    flag = {"legacySchema": {"type": "boolean", "default": is_legacy}}
    schema = _OPEN | {"properties": flag, "default": {"legacySchema": is_legacy}}
    for name in ("validation", "spec", "crd"):
        schema = _OPEN | {"properties": {name: schema}}
    return schema


def _report_definition(resource: APIResource, short_name: str) -> Object:
    columns = [_column(name, "integer", f".summary.{name}") for name in REPORT_OUTCOMES]
    properties = dict.fromkeys(("scope", "scopeSelector", "summary"), _OPEN)
    properties["results"] = {"type": "array", "items": _OPEN}
    version = _version(resource.kind.version, properties, [*columns, _AGE])
    return _definition(resource, [version], {"shortNames": [short_name]})


def _versions(kind: PolicyKind) -> tuple[str, ...]:
    return kind.resource.kind.version, *kind.other_versions


def _version(name: str, properties: Object, columns: Sequence[Object]) -> Object:
    version = {
        "name": name,
        "served": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
        "additionalPrinterColumns": list(columns),
    }
    return version | ({"subresources": {"status": {}}} if "status" in properties else {})


def _definition(
    resource: APIResource, versions: Sequence[Object], names: Object | None = None
) -> Object:
    group, stored, kind = resource.kind
    own = {"kind": kind, "listKind": f"{kind}List", "plural": resource.name}
    return {
        "apiVersion": DEFINITION.api_version,
        "kind": DEFINITION.kind,
        "metadata": {"name": definition_name(resource)},
        "spec": {
            "group": group,
            "names": own | {"singular": kind.lower()} | (names or {}),
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "versions": [each | {"storage": each["name"] == stored} for each in versions],
        },
    }


def _schema_of(kind: Any) -> Object:
    """Types alone. A wrong value is for Regate to refuse, with its hint."""
    match kind:
        case inspect.UnionType():
            return _schema_of(kind.types[0])
        case inspect.StructType():
            fields = {each.encode_name: _schema_of(each.type) for each in kind.fields}
            return {"type": "object", "properties": fields}
        case inspect.VarTupleType():
            return {"type": "array", "items": _schema_of(kind.item_type)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema_of(kind.value_type)}
    return {"type": "boolean" if isinstance(kind, inspect.BoolType) else "string"}


def _parameters(template: Object) -> Object:
    validation = object_at(template, "spec", "crd", "spec", "validation")
    return _structural(validation.get("openAPIV3Schema"), is_legacy=has_legacy_schema(template))


def _structural(schema: Value, *, is_legacy: bool) -> Object:
    """The schema, changed so that the API server drops nothing that Regate would have read."""
    if type(schema) is not dict:
        return _KEEP
    result = dict(schema)
    if properties := object_at(schema, "properties"):
        inner = {key: _structural(each, is_legacy=is_legacy) for key, each in properties.items()}
        result["properties"] = inner
    if type(others := schema.get("additionalProperties")) is dict:
        result["additionalProperties"] = _structural(others, is_legacy=is_legacy)
    if schema.get("type") == "array" or "items" in schema:
        result["items"] = _structural(schema.get("items"), is_legacy=is_legacy)
    is_untyped = not (schema.get("type") or schema.get("x-kubernetes-int-or-string"))
    is_open = schema.get("type") == "object" and not others and (is_legacy or not properties)
    return result | _KEEP if is_untyped or is_open else result
