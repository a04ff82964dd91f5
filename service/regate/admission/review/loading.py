"""Compiles the Kubernetes objects of bundles into an `AdmissionPolicy`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from regate.admission.model.config import GATEKEEPER_NAMESPACE, read_config, stray_config
from regate.admission.model.constraints import Constraint, EnforcementPoint, read_constraint
from regate.admission.model.packs import (
    POD_SECURITY_HOLDERS,
    is_shipped,
    pack_among,
    pod_security_constraints,
    read_pack,
    shipped_templates,
)
from regate.admission.model.rules import Toolchain
from regate.admission.model.templates import Template, read_template, template_kind
from regate.admission.mutation import MUTATOR_KINDS, Mutator, conflicts, read_mutator
from regate.admission.review.omissions import constraint_warnings, seed_warnings
from regate.admission.review.policy import AdmissionPolicy
from regate.bundles import Bundle
from regate.bundles.loader import gathering
from regate.bundles.resources import Resource
from regate.cache import Cache
from regate.kube.objects import as_stored
from regate.rego.errors import RegoError, raise_all, suggestion
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Module
from regate.rego.values import equal

_CONSTRAINTS = "constraints.gatekeeper.sh"
_ROLES = {
    ("templates.gatekeeper.sh", "ConstraintTemplate"): "template",
    ("config.gatekeeper.sh", "Config"): "config",
    ("syncset.gatekeeper.sh", "SyncSet"): "config",
    ("test.gatekeeper.sh", "Suite"): "suite",
    **{("mutations.gatekeeper.sh", kind): "mutator" for kind in MUTATOR_KINDS},
}
_GROUPS = sorted({_CONSTRAINTS, *(group for group, _ in _ROLES)})
_FIRST_LABELS = {group.split(".")[0] for group in _GROUPS}
_POLICY_ROLES = ("template", "mutator")


def compile_admission(
    bundles: Sequence[Bundle],
    *,
    previous: AdmissionPolicy | None = None,
    builtins: Iterable[Callable[..., Any]] = (),
    host: Host | None = None,
    engine: str = "native",
    allow_cel_only: bool = False,
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE,
    lazy: bool = False,
    cache: Cache | None = None,
) -> AdmissionPolicy:
    """The admission policy of some bundles, which is empty if they hold no Kubernetes YAML.

    What is unchanged since `previous` is reused. A constraint whose template has only CEL fails
    the load, unless `allow_cel_only` is set, as for an export: it then fails each review.
    A `Config` in another namespace than `gatekeeper_namespace` has no effect. With `lazy`, a
    template is checked at once, and compiled only if a review needs it.
    """
    return compile_resources(
        [resource for bundle in bundles for resource in bundle.resources],
        modules=[module for bundle in bundles for module in bundle.modules],
        previous=previous,
        builtins=builtins,
        host=host,
        engine=engine,
        allow_cel_only=allow_cel_only,
        gatekeeper_namespace=gatekeeper_namespace,
        lazy=lazy,
        cache=cache,
    )


def compile_resources(
    resources: Iterable[Resource],
    *,
    modules: Sequence[Module] = (),
    previous: AdmissionPolicy | None = None,
    builtins: Iterable[Callable[..., Any]] = (),
    host: Host | None = None,
    engine: str = "native",
    allow_cel_only: bool = False,
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE,
    lazy: bool = False,
    cache: Cache | None = None,
) -> AdmissionPolicy:
    """As `compile_admission`, for objects from anywhere, such as `parse_resources`.

    A template that names a package finds its Rego among the `modules`.
    """
    tools = Toolchain(engine=engine, builtins=tuple(builtins), host=host, lazy=lazy, cache=cache)
    loader = _Loader(tools, previous if previous and previous.tools == tools else None)
    for resource in resources:
        with gathering(loader.errors):
            loader.sort(resource)
    return loader.load(modules, allow_cel_only, gatekeeper_namespace)


def _same(known: Resource, resource: Resource) -> bool:
    return known is resource or (known.file == resource.file and equal(known.value, resource.value))


class _Loader:
    def __init__(self, tools: Toolchain, previous: AdmissionPolicy | None) -> None:
        self._tools = tools
        self._previous = previous
        self._known: Mapping[str, Template] = previous.templates if previous else {}
        self._sorted: defaultdict[str, dict[Any, Resource]] = defaultdict(dict)
        self._others: list[Resource] = []
        self._templates: dict[str, Template | None] = {}  # None for one that is broken
        self.errors: list[RegoError] = []
        self._warnings: list[RegoError] = []

    def sort(self, resource: Resource) -> None:
        group, kind = resource.group.lower(), resource.kind
        role = "constraint" if group == _CONSTRAINTS else _ROLES.get((group, kind))
        if role == "template":
            self._add(role, template_kind(resource) or resource.name, resource)
        elif role in ("constraint", "mutator"):
            self._add(role, (kind, resource.name), resource)
        elif role:
            self._add(role, id(resource), resource)
        elif kind in POD_SECURITY_HOLDERS:
            for constraint in pod_security_constraints(resource, self._warnings.append):
                self.sort(constraint)
        elif "gatekeeper.sh" in resource.value["apiVersion"].lower():
            hint = suggestion(kind, (name for known, name in _ROLES if known == group))
            complaint = f"Regate does not support this kind of {resource.value['apiVersion']}"
            raise resource.fault((), complaint, hint)
        elif group and (close := get_close_matches(group, _GROUPS, 1, 0.8)):
            raise resource.fault(("apiVersion",), "unknown group", f"did you mean `{close[0]}`?")
        else:
            self._others.append(resource)

    def _add(self, role: str, key: object, resource: Resource) -> None:
        first = self._sorted[role].setdefault(key, resource)
        if first is not resource and not equal(first.value, resource.value):
            raise resource.fault((), f"it is defined differently at {first.file}:{first.line}")

    def load(
        self, modules: Sequence[Module], allow_cel_only: bool, gatekeeper_namespace: str
    ) -> AdmissionPolicy:
        for kind, resource in self._sorted["template"].items():
            self._templates[kind] = None
            with gathering(self.errors):
                found, pack = self._known.get(kind), pack_among(modules, resource)
                if not (found and found.pack == pack and _same(found.resource, resource)):
                    found = read_template(resource, self._tools, pack, found)
                self._templates[kind] = found
        self.errors += self._misplaced()
        constraints, mutators = list(self._constraints(allow_cel_only)), list(self._mutators())
        configs = []
        for resource in self._sorted["config"].values():
            with gathering(self.errors):
                config = read_config(resource)
                if warning := stray_config(resource, gatekeeper_namespace):
                    self._warnings.append(warning)
                else:
                    configs.append(config)
        raise_all([*self.errors, *conflicts(mutators)])
        self._warnings += constraint_warnings(constraints)
        self._warnings += seed_warnings(self._others, is_read=bool(constraints or mutators))
        return AdmissionPolicy(
            templates={kind: each for kind, each in self._templates.items() if each},
            constraints=constraints,
            mutators=mutators,
            configs=configs,
            seeds=[as_stored(resource.value) for resource in self._others if resource.name],
            tools=self._tools,
            warnings=self._warnings,
        )

    def _misplaced(self) -> Iterator[RegoError]:
        """Errors for policy in the wrong API group, which would be taken for an ordinary object."""
        homes = dict.fromkeys(self._templates, _CONSTRAINTS)
        homes |= {kind: group for (group, kind), role in _ROLES.items() if role in _POLICY_ROLES}
        for resource in self._others:
            # Other projects have kinds of the same names, but in groups with a domain.
            if resource.kind in homes and (
                "." not in resource.group or resource.group.split(".")[0] in _FIRST_LABELS
            ):
                yield resource.fault(("apiVersion",), f"its group must be {homes[resource.kind]}")

    def _constraints(self, allow_cel_only: bool) -> Iterator[Constraint]:
        earlier = self._previous.constraints if self._previous else ()
        known = {(each.kind, each.name): each for each in earlier}
        for key, resource in sorted(self._sorted["constraint"].items()):
            with gathering(self.errors):
                if not (template := self._template_of(resource)):
                    continue
                found = known.get(key)
                if not (found and found.template is template and _same(found.resource, resource)):
                    found = read_constraint(resource, template)
                if not (template.rules or allow_cel_only or _is_only_exported(found)):
                    hint = "add Rego, or have the API server enforce it with `regate export vap`"
                    raise resource.fault((), "its template has only CEL", hint)
                yield found

    def _template_of(self, constraint: Resource) -> Template | None:
        kind = constraint.kind
        if kind not in self._templates:
            if (known := self._known.get(kind)) and is_shipped(known.resource):
                self._templates[kind] = known
            elif kind in self._shipped:
                self._templates[kind] = None
                shipped = self._shipped[kind]
                pack = read_pack(shipped, self._tools.cache)
                self._templates[kind] = read_template(shipped, self._tools, pack)
            else:
                hint = suggestion(kind, [*self._templates, *self._shipped])
                raise constraint.fault(("kind",), "no ConstraintTemplate defines it", hint)
        return self._templates[kind]

    @cached_property
    def _shipped(self) -> dict[str, Resource]:
        return shipped_templates()

    def _mutators(self) -> Iterator[Mutator]:
        earlier = self._previous.mutators if self._previous else ()
        known = {(each.kind, each.name): each for each in earlier}
        for key, resource in sorted(self._sorted["mutator"].items()):
            with gathering(self.errors):
                found = known.get(key)
                yield found if found and _same(found.resource, resource) else read_mutator(resource)


def _is_only_exported(constraint: Constraint) -> bool:
    return all(point is EnforcementPoint.VAP for point, acts in constraint.actions.items() if acts)
