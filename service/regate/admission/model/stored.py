"""Policy that comes from a cluster's objects, where one that is broken must harm no other."""

from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from regate.admission.model.constraints import Constraint, ConstraintSpec, constraint_of
from regate.admission.model.exceptions import EXCEPTION, OWN_GROUP
from regate.admission.model.matching import Match
from regate.admission.model.templates import DefaultMatch, Template
from regate.bundles.documents import parse_json
from regate.bundles.errors import BundleError, BundleWarning
from regate.bundles.resources import FieldPath, Resource
from regate.kube.objects import LAST_APPLIED, metadata_text, object_at
from regate.rego.errors import RegoError
from regate.rego.values import Object, Value, equal

CONSTRAINTS = "constraints.gatekeeper.sh"

_MAX_DEPTH = 128  # the API server stores objects that are too deep to be sent to a worker
_METADATA = ("name", "namespace", "annotations", "uid", "generation", "creationTimestamp")
# These change when nothing that Regate reads has changed.
_TOOLS_ANNOTATIONS = ("kubectl.kubernetes.io/", "argocd.argoproj.io/", "meta.helm.sh/")


@dataclass(frozen=True, slots=True, eq=False)
class StoredResource(Resource):
    """Its `last_good` version is used if it does not load."""

    last_good: "StoredResource | None" = field(default=None, repr=False)

    @classmethod
    def of(cls, obj: Object) -> "StoredResource":
        name = f"{obj['kind']}/{metadata_text(obj, 'name')}"
        whole = essentials(obj)
        value = _shallow(whole, _MAX_DEPTH)
        flaw = "" if equal(value, whole) else f"it is nested more than {_MAX_DEPTH} levels deep"
        return cls(value, name, 0, flaw=flaw)

    @property
    def uid(self) -> str:
        return metadata_text(self.value, "uid")

    def fault(self, path: FieldPath, complaint: str, hint: str | None = None) -> BundleError:
        return BundleError(self.file, self._at(path, complaint), None, hint)

    def warning(self, path: FieldPath, complaint: str, hint: str | None = None) -> BundleWarning:
        return BundleWarning(self.file, self._at(path, complaint), None, hint)

    def _at(self, path: FieldPath, complaint: str) -> str:
        return self._about(path, complaint).partition(": ")[2]  # its `file` names it already


@dataclass(slots=True)
class Fault:
    resource: StoredResource
    error: RegoError
    has_fallback: bool = False  # its last good version is in force

    def __str__(self) -> str:
        return self.as_warning().one_line()

    def as_warning(self) -> RegoError:
        error = self.error
        notes = [error.hint, "its last good version stays in force" * self.has_fallback]
        return RegoError(error.code, error.message, error.location, "; ".join(filter(None, notes)))


def essentials(obj: Object) -> Object:
    """What counts as policy, so that a change of status is no change."""
    metadata = {key: each for key, each in object_at(obj, "metadata").items() if key in _METADATA}
    annotations = object_at(metadata, "annotations").items()
    metadata["annotations"] = {k: v for k, v in annotations if not k.startswith(_TOOLS_ANNOTATIONS)}
    kept = {key: each for key, each in obj.items() if key != "status"} | {"metadata": metadata}
    if (obj.get("apiVersion"), obj.get("kind")) == (f"{OWN_GROUP}/v1", EXCEPTION):
        # `kubectl apply` drops a field that was left empty, and the exception would waive more.
        kept["spec"] = _with_nulls(obj.get("spec"), _last_applied(obj).get("spec"), _MAX_DEPTH)
    return kept


def _last_applied(obj: Object) -> Object:
    text = object_at(obj, "metadata", "annotations").get(LAST_APPLIED)
    with suppress(BundleError):
        return object_at(parse_json(LAST_APPLIED, str(text).encode(errors="replace")))
    return {}


def _with_nulls(stored: Value, applied: Value, depth: int) -> Value:
    """With each field that was applied as null, and has had no value since."""
    if depth and type(stored) is dict and type(applied) is dict:
        nulls = {key: None for key, each in applied.items() if each is None}
        return nulls | {k: _with_nulls(v, applied.get(k), depth - 1) for k, v in stored.items()}
    if depth and type(stored) is list and type(applied) is list and len(stored) == len(applied):
        return [_with_nulls(a, b, depth - 1) for a, b in zip(stored, applied, strict=True)]
    return stored


def _shallow(value: Value, depth: int) -> Value:
    if type(value) is dict:
        return {key: _shallow(each, depth - 1) for key, each in value.items()} if depth else None
    if type(value) is list:
        return [_shallow(each, depth - 1) for each in value] if depth else None
    return value


def is_policy(group: str, kind: str = "") -> bool:
    first, _, rest = group.partition(".")
    is_gatekeepers = rest == "gatekeeper.sh" and first not in ("status", "connection")
    return is_gatekeepers or (group, kind) == (OWN_GROUP, EXCEPTION)


def broken_template(kind: str, resource: Resource, fault: str) -> Template:
    return Template(
        kind=kind,
        resource=resource,
        schema={},
        rules=None,
        cel=None,
        operations=(),
        sync=(),
        fresh_kinds=(),
        default_match=DefaultMatch(),
        errors_count=False,
        pack=(),
        fault=fault,
    )


def broken_constraint(resource: Resource, template: Template, fault: str) -> Constraint:
    """It fails each request that it matches. A part of `match` that is unreadable matches all."""
    given = object_at(resource.value, "spec")
    match = _readable(object_at(given, "match"), Match)
    spec = _readable(given | {"match": match, "parameters": None}, ConstraintSpec)
    if spec.get("enforcementAction") == "scoped" and not spec.get("scopedEnforcementActions"):
        del spec["enforcementAction"]
    return constraint_of(resource, template, msgspec.convert(spec, ConstraintSpec), {}, fault)


def _readable(fields: Object, shape: type) -> Object:
    kept = {}
    for key, value in fields.items():
        with suppress(msgspec.ValidationError):
            msgspec.convert({key: value}, shape)
            kept[key] = value
    return kept
