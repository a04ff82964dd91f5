"""One revision of everything that a decision reads, and how it is built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from regate.admission import AdmissionPolicy, ProviderSettings, compile_admission
from regate.admission.model.config import GATEKEEPER_NAMESPACE
from regate.admission.model.rules import Controlled
from regate.admission.review.omissions import cluster_warnings, offline_warnings
from regate.bundles import Bundle, BundleFiles, merge_bundles, parse_bundle
from regate.bundles.tree import DataTree
from regate.cache import Cache
from regate.net import OPA_VERSION
from regate.policy import Policy
from regate.rego.analysis.omissions import (
    CONVENTION_WARNING,
    SYSTEM_PACKAGE_WARNING,
    unknown_authorization_input,
)
from regate.rego.errors import raise_all, shortened
from regate.rego.paths import path_keys
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Object
from regate.store.patches import DataPatcher
from regate.store.writes import (
    DeletePolicy,
    PutPolicy,
    Write,
    data_outside,
    modules_after,
    modules_outside,
)

Content: TypeAlias = BundleFiles | Bundle  # a cluster's objects need no parsing


class Written(NamedTuple):
    """What clients have written over REST. It lies outside the roots of every bundle."""

    data: Object
    modules: Mapping[str, Module]  # by id


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Snapshot:
    """It never changes, so whatever reads one snapshot cannot mix two revisions."""

    policy: Policy
    admission: AdmissionPolicy
    bundles: tuple[Bundle, ...]
    revision: str
    written_modules: Mapping[str, Module]
    warnings: tuple[str, ...]  # of what was given, and is not acted on

    def written(self) -> Written:
        return Written(data_outside(self.policy.store.data, self.bundles), self.written_modules)


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotBuilder:
    """Its methods raise `RegoError`, and reuse whatever work the snapshot before has done."""

    host: Host
    engine: str = "native"
    rego_version: RegoVersion | None = None
    builtins: Sequence[Callable[..., Any]] = ()
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE
    has_cluster: bool = True  # or else the inventory is the bundles' own objects
    authorization_decision: str | None = None  # if a policy guards the API
    checks_authorization: bool = True
    opa_conventions: bool = False
    controlled: Controlled | None = None
    cache: Cache | None = None
    providers: ProviderSettings = field(default_factory=ProviderSettings)
    _patcher: DataPatcher = field(init=False, default_factory=DataPatcher)

    def build(
        self,
        contents: Sequence[Content],
        previous: Snapshot | None = None,
        written: Written | None = None,
    ) -> Snapshot:
        """Gives `previous` back if nothing differs. What was written to it stays, by default."""
        known = {bundle.name: bundle for bundle in previous.bundles} if previous else {}
        bundles = tuple(self._parse(each, known.get(each.name)) for each in contents)
        if previous and bundles == previous.bundles:
            if written is None:
                return previous
            bundles = previous.bundles
        # As in OPA, a new bundle takes over whatever was written under its roots.
        written = written or (previous.written() if previous else Written({}, {}))
        modules = modules_outside(written.modules, bundles)
        self._patcher.forget()
        return self._compile(
            bundles, Written(data_outside(written.data, bundles), modules), previous
        )

    def after(self, snapshot: Snapshot, write: Write) -> Snapshot:
        """The same revision with a client's change. Raises `WriteError` too."""
        bundles = snapshot.bundles
        if not isinstance(write, PutPolicy | DeletePolicy):
            return replace(snapshot, policy=self._patcher.apply(snapshot.policy, write, bundles))
        modules = modules_after(snapshot.written_modules, write, bundles, self.rego_version)
        return self._compile(bundles, snapshot.written()._replace(modules=modules), snapshot)

    def _parse(self, content: Content, known: Bundle | None) -> Bundle:
        if isinstance(content, Bundle):
            return content
        bundle = parse_bundle(
            content, rego_version=self.rego_version, previous=known, cache=self.cache
        )
        return known if known and _identity(known) == _identity(bundle) else bundle

    def _compile(
        self, bundles: tuple[Bundle, ...], written: Written, previous: Snapshot | None
    ) -> Snapshot:
        modules, data = merge_bundles(bundles)
        tree = DataTree()
        tree.add("the bundles", (), data)
        tree.add("a write over REST", (), written.data)
        policy = Policy.from_modules(
            [*modules, *written.modules.values()],
            data=_with_system_documents(tree.root, bundles) if self.opa_conventions else tree.root,
            engine=self.engine,
            builtins=self.builtins,
            host=self.host,
            previous=previous.policy if previous else None,
        )
        moot = {CONVENTION_WARNING} if self.opa_conventions else set()
        if self.authorization_decision:
            moot.add(SYSTEM_PACKAGE_WARNING)
            if self.checks_authorization:
                keys = path_keys(self.authorization_decision)
                raise_all(
                    policy.remember(
                        ("authorization", keys),
                        lambda: list(unknown_authorization_input(policy.analysis, keys)),
                    )
                )
        admission = previous.admission if previous else None
        if not (admission and previous and previous.bundles is bundles):
            admission = compile_admission(
                bundles,
                engine=self.engine,
                builtins=self.builtins,
                host=self.host,
                previous=admission,
                gatekeeper_namespace=self.gatekeeper_namespace,
                controlled=self.controlled,
                cache=self.cache,
                providers=self.providers,
            )
        warnings = [
            *(warning for bundle in bundles for warning in bundle.warnings),
            *(each for each in policy.warnings(traps=False) if each.code not in moot),
            *admission.warnings,
            *cluster_warnings(admission),
            *(() if self.has_cluster else offline_warnings(admission)),
        ]
        return Snapshot(
            policy=policy,
            admission=admission,
            bundles=bundles,
            revision=",".join(bundle.revision for bundle in bundles),
            written_modules=written.modules,
            warnings=tuple(warning.one_line() for warning in shortened(warnings)),
        )


def _with_system_documents(data: Object, bundles: Sequence[Bundle]) -> Object:
    """OPA keeps its version and each bundle's manifest under `data.system`."""
    system = dict(data["system"]) if type(data.get("system")) is dict else {}
    system.pop("bundles", None)
    build = dict.fromkeys(("build_commit", "build_hostname", "build_timestamp"), "")
    system["version"] = {"version": OPA_VERSION, **build}
    for bundle in bundles:
        manifest = bundle.manifest
        fields: Object = {"revision": manifest.revision, "roots": list(manifest.roots)}
        fields |= {"metadata": manifest.metadata} if manifest.metadata else {}
        fields |= {} if manifest.rego_version is None else {"rego_version": manifest.rego_version}
        system.setdefault("bundles", {})[bundle.name] = {"etag": bundle.etag, "manifest": fields}
    return data | {"system": system}


def _identity(bundle: Bundle) -> tuple[str, ...]:
    return bundle.digest, *(warning.message for warning in bundle.warnings)
