"""ConstraintTemplates, and the `regate.dev/` annotations that they may carry."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from regate.admission.model.config import SyncRequirement, sync_requirements
from regate.admission.model.fields import Fields, read_fields, read_spec
from regate.admission.model.matching import Kinds, Operation
from regate.admission.model.parameters import read_schema
from regate.admission.model.rules import Rules, Toolchain, compile_rules
from regate.admission.model.validations import Validator
from regate.bundles.resources import FieldPath, Resource
from regate.cache import ModuleReader
from regate.kube.objects import GroupVersionKind, object_at
from regate.rego.errors import suggestion
from regate.rego.syntax.nodes import Module
from regate.rego.values import Object

_TARGET: FieldPath = ("spec", "targets", 0)
_SCHEMA: FieldPath = ("spec", "crd", "spec", "validation", "openAPIV3Schema")
_ANNOTATIONS: FieldPath = ("metadata", "annotations")
_PACKAGE = "regate.dev/package"
_FRESH_INVENTORY = "regate.dev/fresh-inventory"
_DEFAULT_MATCH = "regate.dev/default-match"
_ERRORS_COUNT = "regate.dev/errors-count"
_KNOWN_ANNOTATIONS = (_PACKAGE, _FRESH_INVENTORY, _DEFAULT_MATCH, _ERRORS_COUNT)


class DefaultMatch(Fields, frozen=True):
    kinds: tuple[Kinds, ...] = ()
    skip_teardown: bool = False


class _Names(Fields, frozen=True, forbid_unknown_fields=False):
    kind: str


class _Validation(Fields, frozen=True):
    schema: Any = msgspec.field(default=None, name="openAPIV3Schema")
    legacy_schema: bool | None = None


class _CrdSpec(Fields, frozen=True):
    names: _Names
    validation: _Validation = _Validation()


class _Crd(Fields, frozen=True):
    spec: _CrdSpec


class _RegoSource(Fields, frozen=True):
    rego: str
    libs: tuple[str, ...] = ()
    version: Literal["v0", "v1", ""] = ""


class _Code(Fields, frozen=True):
    engine: Literal["Rego", "K8sNativeValidation"]
    source: dict[str, Any]


class _Target(Fields, frozen=True):
    target: Literal["admission.k8s.gatekeeper.sh"]
    rego: str = ""
    libs: tuple[str, ...] = ()
    code: tuple[_Code, ...] = ()
    operations: tuple[Operation, ...] = ()


class _Spec(Fields, frozen=True):
    crd: _Crd
    targets: tuple[_Target, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Template:
    kind: str
    resource: Resource  # its `value` is the object as written
    schema: Object = field(repr=False)
    rules: Rules | None = field(repr=False)  # None if it has only CEL
    cel: Object | None = field(repr=False)  # the `source` of its K8sNativeValidation code
    operations: tuple[Operation, ...]  # of its target: if any, the webhook judges only these
    sync: tuple[SyncRequirement, ...]
    fresh_kinds: tuple[GroupVersionKind, ...]  # to read afresh before a denial
    default_match: DefaultMatch  # for a constraint that names no kinds
    errors_count: bool  # `failurePolicy: Ignore` forgives only its `failure` rule, and no error
    pack: tuple[Module, ...] = field(repr=False)  # its Rego, if that is in files beside it
    fault: str | None = None  # why it does not load, if it is a cluster's
    validator: Validator | None = field(default=None, repr=False)  # if it has only CEL

    @property
    def reads_inventory(self) -> bool:
        return self.rules is not None and self.rules.reads_inventory

    @property
    def reads_namespace(self) -> bool:
        code = self.rules or self.validator
        return code is not None and code.reads_namespace

    @property
    def patches(self) -> bool:
        return self.rules is not None and self.rules.mutate is not None


def template_kind(resource: Resource) -> str:
    """The kind that a template defines, even if the rest of it is broken."""
    return str(object_at(resource.value, "spec", "crd", "spec", "names").get("kind", ""))


def has_legacy_schema(template: Object) -> bool:
    """Whether an object in its parameters may hold fields that the schema omits."""
    stated = object_at(template, *map(str, _SCHEMA[:-1])).get("legacySchema")
    return not template["apiVersion"].endswith("/v1") if stated is None else bool(stated)


def names_a_package(resource: Resource) -> bool:
    """Whether a template's Rego is in the files beside it."""
    return _PACKAGE in _annotations(resource)


def read_template(
    resource: Resource, tools: Toolchain, pack: Sequence[Module], previous: Template | None = None
) -> Template:
    spec = read_spec(resource, _Spec)
    if len(spec.targets) > 1 or not (spec.targets or pack):
        raise resource.fault(_TARGET[:-1], "a template has exactly one target")
    target = spec.targets[0] if spec.targets else _Target("admission.k8s.gatekeeper.sh")
    if len({code.engine for code in target.code}) < len(target.code):
        raise resource.fault((*_TARGET, "code"), "an engine is named twice")
    for key in _annotations(resource):
        if key.startswith("regate.dev/") and key not in _KNOWN_ANNOTATIONS:
            hint = suggestion(key, _KNOWN_ANNOTATIONS)
            raise resource.fault((*_ANNOTATIONS, key), "unknown annotation", hint)
    default_match = _default_match(resource)
    is_fresh, errors_count = _flag(resource, _FRESH_INVENTORY), _flag(resource, _ERRORS_COUNT)
    inline = _inline_modules(resource, target, ModuleReader(tools.cache))
    if names_a_package(resource) and (inline or not pack):
        complaint = "it needs .rego files beside the template, and no Rego within it"
        raise resource.fault((*_ANNOTATIONS, _PACKAGE), complaint)
    modules = pack or inline
    cel = validator = None
    for index, code in enumerate(target.code):
        if code.engine != "Rego":
            cel, path = code.source, (*_TARGET, "code", index, "source")
            validator = None if modules else Validator(resource, path, cel)
    if not (modules or cel):
        raise resource.fault(_TARGET, "it holds neither `rego` nor `code`")
    rules = None
    if modules:
        earlier = previous.rules if previous else None
        package = _package(resource, modules)
        rules = compile_rules(modules, package, tools, earlier, is_pack=bool(pack))
    sync = sync_requirements(resource)
    if is_fresh and not sync:
        complaint = "it reads the kinds in `requires-sync-data`, and there are none"
        raise resource.fault((*_ANNOTATIONS, _FRESH_INVENTORY), complaint)
    return Template(
        kind=spec.crd.spec.names.kind,
        resource=resource,
        schema=_schema(resource, spec.crd.spec.validation),
        rules=rules,
        cel=cel,
        operations=target.operations,
        sync=sync,
        fresh_kinds=tuple(kind for each in sync for kind in each) if is_fresh else (),
        default_match=default_match,
        errors_count=errors_count,
        pack=tuple(pack),
        validator=validator,
    )


def _annotations(resource: Resource) -> Object:
    return object_at(resource.value, "metadata", "annotations")


def _flag(resource: Resource, key: str) -> bool:
    if (text := str(_annotations(resource).get(key, "false")).lower()) not in ("true", "false"):
        raise resource.fault((*_ANNOTATIONS, key), 'it is "true" or "false"')
    return text == "true"


def _default_match(resource: Resource) -> DefaultMatch:
    text = str(_annotations(resource).get(_DEFAULT_MATCH, "{}"))
    try:
        return msgspec.json.decode(text, type=DefaultMatch)
    except msgspec.DecodeError as error:
        raise resource.fault((*_ANNOTATIONS, _DEFAULT_MATCH), str(error)) from None


def _schema(resource: Resource, validation: _Validation) -> Object:
    legacy = has_legacy_schema(resource.value)
    return read_schema(resource, _SCHEMA, validation.schema, legacy) if validation.schema else {}


def _package(resource: Resource, modules: Sequence[Module]) -> tuple[str, ...]:
    if not names_a_package(resource):
        return modules[0].package
    name = _annotations(resource).get(_PACKAGE, "")
    package = tuple(str(name).removeprefix("data.").split("."))
    if all(module.package != package for module in modules):
        path = (*_ANNOTATIONS, _PACKAGE)
        raise resource.fault(path, "it must name a package of the pack")
    return package


def _inline_modules(resource: Resource, target: _Target, reader: ModuleReader) -> list[Module]:
    """As in Gatekeeper, `rego` comes before the Rego in `code`."""
    path, source = _TARGET, _RegoSource(target.rego, target.libs)
    for index, code in enumerate(target.code):
        if code.engine == "Rego" and not target.rego:
            path = (*_TARGET, "code", index, "source")
            source = read_fields(resource, path, code.source, _RegoSource)
    if not source.rego:
        return []
    texts = {(*path, "rego"): source.rego}
    texts |= {(*path, "libs", index): text for index, text in enumerate(source.libs)}
    # Blank lines stand for the YAML above each text, so that errors give the file's own lines.
    # For "v0" the version is detected, since a strict v0 parse could take `if` for a rule's name.
    return [
        reader.parse(
            resource.file,
            "\n" * resource.lines.get(place, 0) + text,
            1 if source.version == "v1" else None,
            annotations=False,
        )
        for place, text in texts.items()
    ]
