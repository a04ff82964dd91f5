"""Compiles the Kubernetes objects of bundles into an `AdmissionPolicy`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, TypeVar

from regate.admission.model.config import GATEKEEPER_NAMESPACE, read_config, stray_config
from regate.admission.model.constraints import Constraint, EnforcementPoint, read_constraint
from regate.admission.model.exceptions import (
    EXCEPTION,
    OWN_GROUP,
    read_exception,
    unknown_constraint_warnings,
)
from regate.admission.model.expansions import EXPANSION_TEMPLATE, cycles, read_expansion
from regate.admission.model.packs import (
    POD_SECURITY_HOLDERS,
    is_shipped,
    pack_among,
    pod_security_constraints,
    read_pack,
    shipped_templates,
)
from regate.admission.model.providers import PROVIDER, ProviderSettings, read_provider
from regate.admission.model.rules import Controlled, Toolchain
from regate.admission.model.stored import (
    CONSTRAINTS,
    Fault,
    StoredResource,
    broken_constraint,
    broken_template,
)
from regate.admission.model.templates import Template, read_template, template_kind
from regate.admission.mutation import MUTATOR_KINDS, Mutator, conflicts, read_mutator
from regate.admission.review.omissions import (
    constraint_warnings,
    provider_warnings,
    seed_warnings,
    unused_cel_warnings,
)
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.review.vetting import Vetting
from regate.bundles import Bundle
from regate.bundles.resources import Resource
from regate.cache import Cache
from regate.kube.objects import as_stored, object_at
from regate.rego.errors import RegoError, raise_all, suggestion
from regate.rego.runtime.host import Host, without_network
from regate.rego.syntax.nodes import Module
from regate.rego.values import equal

Read = TypeVar("Read")

NETWORK_BUILTINS = ("http.send", "net.lookup_ip_addr")
_ROLES = {
    ("templates.gatekeeper.sh", "ConstraintTemplate"): "template",
    ("config.gatekeeper.sh", "Config"): "config",
    ("syncset.gatekeeper.sh", "SyncSet"): "config",
    ("test.gatekeeper.sh", "Suite"): "suite",
    ("expansion.gatekeeper.sh", EXPANSION_TEMPLATE): "expansion",
    ("externaldata.gatekeeper.sh", PROVIDER): "provider",
    (OWN_GROUP, EXCEPTION): "exception",
    **{("mutations.gatekeeper.sh", kind): "mutator" for kind in MUTATOR_KINDS},
}
_GROUPS = sorted({CONSTRAINTS, *(group for group, _ in _ROLES)} - {OWN_GROUP})
_FIRST_LABELS = {group.split(".")[0] for group in _GROUPS}
_POLICY_ROLES = ("template", "mutator", "expansion", "provider", "exception")
_PROVIDER_SETTINGS = ProviderSettings()


def compile_admission(
    bundles: Sequence[Bundle],
    *,
    previous: AdmissionPolicy | None = None,
    builtins: Iterable[Callable[..., Any]] = (),
    host: Host | None = None,
    engine: str = "native",
    allow_cel_only: bool = False,
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE,
    controlled: Controlled | None = None,
    providers: ProviderSettings = _PROVIDER_SETTINGS,
    lazy: bool = False,
    cache: Cache | None = None,
) -> AdmissionPolicy:
    """The admission policy of some bundles, which is empty if they hold no Kubernetes YAML.

    What is unchanged since `previous` is reused. With `allow_cel_only`, as for an export, a
    template that has only CEL is not even checked until a review needs it.
    A `Config` in another namespace than `gatekeeper_namespace` has no effect. With `lazy`, a
    template's Rego is checked at once, and compiled only if a review needs it.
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
        controlled=controlled,
        providers=providers,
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
    controlled: Controlled | None = None,
    providers: ProviderSettings = _PROVIDER_SETTINGS,
    lazy: bool = False,
    cache: Cache | None = None,
) -> AdmissionPolicy:
    """As `compile_admission`, for objects from anywhere, such as `parse_resources`.

    A template that names a package finds its Rego among the `modules`. The fault of a
    `StoredResource` is not raised, but noted in the policy's `faults`.
    """
    tools = Toolchain(
        engine=engine,
        builtins=tuple(builtins),
        host=host,
        controlled=controlled,
        providers=providers,
        lazy=lazy,
        cache=cache,
    )

    def load(given: Iterable[Resource], previous: AdmissionPolicy | None) -> AdmissionPolicy:
        loader = _Loader(tools, previous if previous and previous.tools == tools else None)
        for resource in given:
            loader.read(resource, loader.sort)
        return loader.load(modules, allow_cel_only, gatekeeper_namespace)

    policy = load(known := tuple(resources), previous)
    if controlled:
        policy.vetting = Vetting(known, load, controlled.account)
    return policy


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
        self._faults: dict[str, Fault] = {}
        self._warnings: list[RegoError] = []

    def read(self, resource: Resource, read: Callable[[Resource], Read]) -> Read | None:
        """What `read` makes of it or, if a cluster's object is broken, of its last good version."""
        try:
            return read(resource)
        except RegoError as error:
            if not isinstance(resource, StoredResource):
                self.errors.append(error)
                return None
            fault = Fault(resource, error.with_traceback(None))
        except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
            if not isinstance(resource, StoredResource):
                raise
            fault = Fault(resource, resource.fault((), f"it cannot be read: {error!r}"))
        self._faults[resource.uid] = fault
        with suppress(RegoError):
            if resource.last_good:
                earlier, fault.has_fallback = read(resource.last_good), True
                return earlier
        return None

    def sort(self, resource: Resource) -> None:
        group, kind = resource.group.lower(), resource.kind
        role = "constraint" if group == CONSTRAINTS else _ROLES.get((group, kind))
        if role == "template":
            defined = template_kind(resource)
            if isinstance(resource, StoredResource) and defined.lower() != resource.name:
                raise resource.fault(("metadata", "name"), "it must be the kind, in lower case")
            self._add(role, defined or resource.name, resource)
        elif role == "constraint" or role in _POLICY_ROLES:
            self._add(role, (kind, resource.name), resource)
        elif role:
            self._add(role, id(resource), resource)
        elif kind in POD_SECURITY_HOLDERS:
            for constraint in pod_security_constraints(resource, self._warnings.append):
                self.sort(constraint)
        elif "gatekeeper.sh" in resource.value["apiVersion"].lower() or group == OWN_GROUP:
            hint = suggestion(kind, (name for known, name in _ROLES if known == group))
            complaint = f"Regate does not support this kind of {resource.value['apiVersion']}"
            raise resource.fault((), complaint, hint)
        elif group and (close := get_close_matches(group, _GROUPS, 1, 0.8)):
            raise resource.fault(("apiVersion",), "unknown group", f"did you mean `{close[0]}`?")
        else:
            self._others.append(resource)

    def _add(self, role: str, key: object, resource: Resource) -> None:
        first = self._sorted[role].setdefault(key, resource)
        if isinstance(resource, StoredResource):
            is_same = equal(first.value.get("spec"), resource.value.get("spec"))
        else:
            is_same = equal(first.value, resource.value)
        if first is not resource and not is_same:
            raise resource.fault((), f"it is defined differently at {first.file}:{first.line}")

    def load(
        self, modules: Sequence[Module], allow_cel_only: bool, gatekeeper_namespace: str
    ) -> AdmissionPolicy:
        for kind, resource in self._sorted["template"].items():
            self._templates[kind] = self.read(resource, partial(self._checked_template, modules))
            if not self._templates[kind] and (fault := self._fault_of(resource)):
                self._templates[kind] = broken_template(
                    kind, resource, f"its template is broken: {fault}"
                )
        self.errors += self._misplaced()
        constraints, mutators = list(self._constraints(allow_cel_only)), self._mutators()
        expansions = self._compatible("expansion", read_expansion, cycles)
        providers = self._compatible("provider", read_provider, lambda _: iter(()))
        exceptions = self._compatible("exception", read_exception, lambda _: iter(()))
        configs = []
        for resource in self._sorted["config"].values():
            if not (config := self.read(resource, read_config)):
                continue
            if warning := stray_config(resource, gatekeeper_namespace):
                self._warnings.append(warning)
                if isinstance(resource, StoredResource):
                    self._faults[resource.uid] = Fault(resource, warning)
            else:
                configs.append(config)
        raise_all([*self.errors, *conflicts(mutators), *cycles(expansions)])
        self._warnings += constraint_warnings(constraints)
        if not allow_cel_only:
            self._warnings += unused_cel_warnings(self._templates.values(), constraints)
        self._warnings += provider_warnings(constraints, mutators, providers)
        self._warnings += unknown_constraint_warnings(exceptions, constraints)
        self._warnings += seed_warnings(self._others, is_read=bool(constraints or mutators))
        return AdmissionPolicy(
            templates={kind: each for kind, each in self._templates.items() if each},
            constraints=constraints,
            mutators=mutators,
            configs=configs,
            seeds=[as_stored(resource.value) for resource in self._others if resource.name],
            tools=self._tools,
            warnings=self._warnings,
            faults=self._faults,
            expansions=expansions,
            providers=providers,
            exceptions=exceptions,
        )

    def _fault_of(self, resource: Resource) -> str | None:
        fault = self._faults.get(resource.uid) if isinstance(resource, StoredResource) else None
        return fault.error.one_line() if fault else None

    def _checked_template(self, modules: Sequence[Module], resource: Resource) -> Template:
        template = self._template(modules, resource)
        # In a cluster, its status must tell of a fault before any constraint comes.
        if template.validator and isinstance(resource, StoredResource):
            template.validator.compile()
        return template

    def _template(self, modules: Sequence[Module], resource: Resource) -> Template:
        found, pack = self._known.get(template_kind(resource)), pack_among(modules, resource)
        if found and not found.fault and found.pack == pack and _same(found.resource, resource):
            return found
        controlled = self._tools.controlled
        if not (isinstance(resource, StoredResource) and controlled and not controlled.may_send):
            return read_template(resource, self._tools, pack, found)
        template = read_template(
            resource, replace(self._tools, host=without_network(self._tools.host)), (), found
        )
        usages = (
            template.rules.policy.analysis.usage.values()
            if template.rules and template.rules.may_wait
            else ()
        )
        for name in (
            name for usage in usages for name in usage.builtins if name in NETWORK_BUILTINS
        ):
            hint = "start Regate with --allow-host, naming each host that it may reach"
            raise resource.fault((), f"a template from the cluster cannot call {name}", hint)
        return template

    def _misplaced(self) -> Iterator[RegoError]:
        """Errors for policy in the wrong API group, which would be taken for an ordinary object."""
        homes = dict.fromkeys(self._templates, CONSTRAINTS)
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

        def read(resource: Resource) -> Constraint | None:
            if not (template := self._template_of(resource)):
                return None
            found = known.get((resource.kind, resource.name))
            if not (
                found
                and found.template is template
                and not found.fault
                and _same(found.resource, resource)
            ):
                found = read_constraint(resource, template)
            if template.validator and not (allow_cel_only or _is_only_exported(found)):
                template.validator.compile()
            return found

        for _, resource in sorted(self._sorted["constraint"].items()):
            if self._leans_on_the_cluster(resource):
                yield self._or_broken(resource, read)
            elif constraint := self.read(resource, read):
                yield constraint
            elif (fault := self._fault_of(resource)) and (
                template := self._templates.get(resource.kind)
            ):
                yield broken_constraint(resource, template, f"it is broken: {fault}")

    def _leans_on_the_cluster(self, constraint: Resource) -> bool:
        """Whether it is a bundle's, and takes its template from a cluster, which may lose it."""
        if isinstance(constraint, StoredResource) or not self._tools.controlled:
            return False
        template = self._sorted["template"].get(constraint.kind)
        is_missing = not template and constraint.kind not in self._shipped
        return is_missing or isinstance(template, StoredResource)

    def _or_broken(
        self, resource: Resource, read: Callable[[Resource], Constraint | None]
    ) -> Constraint:
        try:
            if constraint := read(resource):
                return constraint
            fault = "it has no template"
        except RegoError as error:
            self._warnings.append(error)
            fault = error.one_line()
        template = self._templates.get(resource.kind)
        return broken_constraint(
            resource, template or broken_template(resource.kind, resource, fault), fault
        )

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

    def _mutators(self) -> list[Mutator]:
        earlier = self._previous.mutators if self._previous else ()
        known = {(each.kind, each.name): each for each in earlier}

        def read(resource: Resource) -> Mutator:
            found = known.get((resource.kind, resource.name))
            return found if found and _same(found.resource, resource) else read_mutator(resource)

        return self._compatible("mutator", read, conflicts)

    def _compatible(
        self,
        role: str,
        read: Callable[[Resource], Read],
        clashes: Callable[[Sequence[Read]], Iterator[RegoError]],
    ) -> list[Read]:
        """By kind and name. Of a cluster's objects that clash, the one that came first stays."""
        resources = [resource for _, resource in sorted(self._sorted[role].items())]
        found = [each for resource in resources if (each := self.read(resource, read))]
        if not (self._tools.controlled and any(clashes(found))):
            return found
        settled: dict[Resource, Read] = {}

        def read_beside_the_others(resource: Resource) -> Read:
            raise_all(clashes([*settled.values(), newcomer := read(resource)]))
            return newcomer

        for resource in sorted(resources, key=_seniority):
            if each := self.read(resource, read_beside_the_others):
                settled[resource] = each
        return [settled[resource] for resource in resources if resource in settled]


def _seniority(resource: Resource) -> tuple[bool, int, str]:
    """Bundles come first, and then what has never been changed, oldest first."""
    metadata = object_at(resource.value, "metadata")
    is_stored = isinstance(resource, StoredResource)
    return is_stored, metadata.get("generation", 1) > 1, metadata.get("creationTimestamp") or "9"


def _is_only_exported(constraint: Constraint) -> bool:
    return all(point is EnforcementPoint.VAP for point, acts in constraint.actions.items() if acts)
