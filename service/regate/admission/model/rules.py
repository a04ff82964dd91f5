"""A template's Rego, compiled in a namespace of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from regate.admission.model.audit_annotations import dropped_keys
from regate.admission.model.external_data import EXTERNAL_DATA, external_data
from regate.admission.model.host_calls import HOST_MODULE, HOST_PACKAGE, host_call
from regate.admission.model.providers import ProviderSettings
from regate.admission.model.waiting import limited
from regate.cache import Cache, ModuleReader
from regate.net import make_host
from regate.policy import Policy
from regate.rego.builtins.custom import with_custom
from regate.rego.errors import COMPILE_ERROR, RegoError, raise_all
from regate.rego.location import Location
from regate.rego.paths import as_reference
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Constant, Module, Ref, Var
from regate.rego.syntax.tree import walk

_ADMIT_RULES = ("violation", "warning", "audit_annotations", "failure")
_MUTATE_RULES = ("patch", "failure")
_NAMESPACE_KEYS = ("namespaceObject", "_unstable")
_NETWORK_NAMES = ("http.send", "http[", "lookup_ip_addr", EXTERNAL_DATA)
_GUARDS_RULE = "guarded_pod_annotations"
_ENTRY_PACKAGE = "regate_entry"

OUTPUT_RULES = frozenset({*_ADMIT_RULES, *_MUTATE_RULES, _GUARDS_RULE})


@dataclass(frozen=True, slots=True, kw_only=True)
class Controlled:
    """Given if policy also comes from a cluster's objects."""

    may_send: bool = False  # whether its templates may use the host's network
    account: str = ""  # the controller's own user


@dataclass(frozen=True, slots=True, kw_only=True)
class Toolchain:
    engine: str
    builtins: tuple[Callable[..., Any], ...]
    host: Host | None
    controlled: Controlled | None = None
    providers: ProviderSettings = field(default_factory=ProviderSettings)
    lazy: bool = False
    cache: Cache | None = None


@dataclass(frozen=True, slots=True)
class Entrypoint:
    """A decision path that gives several rules at once, so that they share one `http.send`.

    Its value is a list with an item for each name: `[value]`, or `[]` if the rule is undefined.
    """

    path: str
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Rules:
    policy: Policy
    package: tuple[str, ...]
    violation: str  # the decision path of that rule alone
    admit: Entrypoint | None  # None if `violation` is the only rule to evaluate
    mutate: Entrypoint | None  # None without a `patch`
    guards: str | None  # the decision path of `guarded_pod_annotations`
    may_wait: bool  # for the network
    asks_providers: bool
    calls_host: bool  # through the package `regate.host`
    reads_inventory: bool
    reads_namespace: bool
    warnings: tuple[RegoError, ...]


def compile_rules(
    modules: Sequence[Module],
    package: tuple[str, ...],
    tools: Toolchain,
    previous: Rules | None,
    *,
    is_pack: bool = False,
) -> Rules:
    # Only the operator's own files may reach Secrets, and never a template from the cluster.
    if calls_host := is_pack and any(each.package == HOST_PACKAGE for each in modules):
        bound = ModuleReader(tools.cache).parse("host.rego", HOST_MODULE, 1)
        modules = [*(each for each in modules if each.package != HOST_PACKAGE), bound]
    own = [module for module in modules if module.package == package]
    defined = {rule.name for module in own for rule in module.rules if rule.args is None}
    if "violation" not in defined:
        raise RegoError(COMPILE_ERROR, "the template has no `violation` rule", own[0].location)
    roots = list(_data_roots(modules))
    packages = {module.package[0] for module in modules}
    raise_all(
        RegoError(
            COMPILE_ERROR,
            f"a template cannot read data.{root}",
            location,
            "it reads `data.inventory`, and the packages of its own `libs`",
        )
        for root, location in roots
        if root not in (None, "inventory", *packages)
    )
    admit = _entrypoint("admit", _ADMIT_RULES, defined) if defined & {*_ADMIT_RULES[1:]} else None
    mutate = _entrypoint("mutate", _MUTATE_RULES, defined) if "patch" in defined else None
    # An operator's own built-in of this name comes first.
    may_ask = _mention(modules, [EXTERNAL_DATA]) and EXTERNAL_DATA not in with_custom(
        tools.builtins
    )
    builtins = (*tools.builtins, external_data) if may_ask else tools.builtins
    policy = Policy.from_modules(
        [*modules, *(_module_of(each, package, tools) for each in (admit, mutate) if each)],
        engine=tools.engine,
        builtins=(*builtins, host_call) if calls_host else builtins,
        lazy=tools.lazy,
        host=limited(tools.host or make_host()),
        previous=previous.policy if previous else None,
    )
    return Rules(
        policy=policy,
        package=package,
        violation=as_reference((*package, "violation")),
        admit=admit,
        mutate=mutate,
        guards=as_reference((*package, _GUARDS_RULE)) if _GUARDS_RULE in defined else None,
        may_wait=calls_host or _mention(modules, _NETWORK_NAMES),
        calls_host=calls_host,
        asks_providers=may_ask
        and any(EXTERNAL_DATA in usage.builtins for usage in policy.analysis.usage.values()),
        reads_inventory=any(root in (None, "inventory") for root, _ in roots),
        reads_namespace=_mention(modules, _NAMESPACE_KEYS),
        warnings=(*policy.withheld(), *dropped_keys(modules, package)),
    )


def _mention(modules: Sequence[Module], words: Sequence[str]) -> bool:
    return any(word in module.location.source.text for module in modules for word in words)


def _data_roots(modules: Sequence[Module]) -> Iterator[tuple[Any, Location]]:
    """The first key of each reference to `data`, or None where it is computed or absent."""
    for module in modules:
        for each in module.imports:
            if each.path[0] == "data":
                yield (each.path[1] if each.path[1:] else None), each.location
        heads = set()
        for node in walk(module.rules):
            match node:
                case Ref(head=Var(name="data") as head, path=(Constant(value=root), *_)):
                    heads.add(head)
                    yield root, node.location
                case Var(name="data") if node not in heads:
                    yield None, node.location


def _entrypoint(name: str, wanted: tuple[str, ...], defined: set[str]) -> Entrypoint:
    names = tuple(each for each in wanted if each in defined)
    return Entrypoint(f"data.{_ENTRY_PACKAGE}.{name}", names)


def _module_of(entrypoint: Entrypoint, package: tuple[str, ...], tools: Toolchain) -> Module:
    values = ", ".join(f"[v | v := {as_reference((*package, name))}]" for name in entrypoint.names)
    rule = entrypoint.path.rpartition(".")[2]
    text = f"package {_ENTRY_PACKAGE}\n{rule} := [{values}]"
    return ModuleReader(tools.cache).parse(f"{rule}.rego", text, 1)
