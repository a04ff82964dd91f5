"""One revision of everything that a decision reads, and how it is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from regate.admission import AdmissionPolicy, compile_admission
from regate.admission.model.config import GATEKEEPER_NAMESPACE
from regate.admission.review.image_reviews import image_policy_of
from regate.admission.review.omissions import cluster_warnings, offline_warnings
from regate.bundles import Bundle, BundleFiles, merge_bundles, parse_bundle
from regate.bundles.tree import DataTree
from regate.policy import Policy
from regate.rego.analysis.conflicts import data_conflicts
from regate.rego.errors import RegoError, raise_all, shortened
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Module, RegoVersion
from regate.rego.values import Object
from regate.store.writes import Overlay, Write


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Snapshot:
    """It never changes, so whatever reads one snapshot cannot mix two revisions."""

    policy: Policy
    admission: AdmissionPolicy
    images: AdmissionPolicy  # the part of `admission` that judges an ImageReview
    bundles: tuple[Bundle, ...]
    revision: str
    overlay: Overlay  # what clients have written, which `policy` includes
    warnings: tuple[RegoError, ...] = ()  # of what was given, and is not acted on


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotBuilder:
    engine: str
    rego_version: RegoVersion | None
    builtins: Sequence[Callable[..., Any]]
    host: Host
    gatekeeper_namespace: str = GATEKEEPER_NAMESPACE
    has_cluster: bool = True  # or else the inventory is the bundles' own objects

    def build(
        self,
        contents: Sequence[BundleFiles],
        previous: Snapshot | None,
        *,
        overlay: Overlay | None = None,
    ) -> Snapshot:
        """Compile the bundles, or give `previous` back if they are the same. Raises `RegoError`.

        With no `previous`, `overlay` is what clients have written so far.
        """
        known = {bundle.name: bundle for bundle in previous.bundles} if previous else {}
        bundles = tuple(self._parse(files, known.get(files.name)) for files in contents)
        if previous and bundles == previous.bundles:
            return previous
        overlay = previous.overlay.outside(bundles) if previous else overlay or Overlay()
        return self.compile(bundles, overlay, previous)

    def compile(
        self, bundles: tuple[Bundle, ...], overlay: Overlay, previous: Snapshot | None
    ) -> Snapshot:
        policy = self._policy(bundles, overlay, previous)
        admission = compile_admission(
            bundles,
            engine=self.engine,
            builtins=self.builtins,
            host=self.host,
            previous=previous.admission if previous else None,
            gatekeeper_namespace=self.gatekeeper_namespace,
        )
        return Snapshot(
            policy=policy,
            admission=admission,
            images=image_policy_of(admission),
            bundles=bundles,
            revision=",".join(bundle.revision for bundle in bundles),
            overlay=overlay,
            warnings=self._warnings(bundles, policy, admission),
        )

    def after(self, snapshot: Snapshot, write: Write) -> Snapshot:
        """The same revision with a client's change. Raises `WriteError` or `RegoError`."""
        overlay = snapshot.overlay.after(write, snapshot.bundles, self.rego_version)
        if overlay.modules is not snapshot.overlay.modules:
            return self.compile(snapshot.bundles, overlay, snapshot)
        data = _merged(snapshot.bundles, overlay)[1]
        raise_all(data_conflicts(snapshot.policy.analysis.tree.root, data))
        return replace(snapshot, policy=snapshot.policy.with_data(data), overlay=overlay)

    def _warnings(
        self, bundles: Sequence[Bundle], policy: Policy, admission: AdmissionPolicy
    ) -> tuple[RegoError, ...]:
        warnings = [
            *(warning for bundle in bundles for warning in bundle.warnings),
            *policy.warnings(traps=False),
            *admission.warnings,
            *cluster_warnings(admission),
            *(() if self.has_cluster else offline_warnings(admission)),
        ]
        return tuple(shortened(warnings))

    def _policy(
        self, bundles: Sequence[Bundle], overlay: Overlay, previous: Snapshot | None
    ) -> Policy:
        modules, data = _merged(bundles, overlay)
        return Policy.from_modules(
            modules,
            data=data,
            engine=self.engine,
            builtins=self.builtins,
            host=self.host,
            previous=previous.policy if previous else None,
        )

    def _parse(self, files: BundleFiles, known: Bundle | None) -> Bundle:
        bundle = parse_bundle(files, rego_version=self.rego_version, previous=known)
        return known if known and _facts(known) == _facts(bundle) else bundle


def _facts(bundle: Bundle) -> tuple[str, ...]:
    return bundle.digest, *(warning.message for warning in bundle.warnings)


def _merged(bundles: Sequence[Bundle], overlay: Overlay) -> tuple[Sequence[Module], Object]:
    modules, data = merge_bundles(bundles)
    tree = DataTree()
    tree.add("the bundles", (), data)
    tree.add("a write over REST", (), overlay.data)
    return [*modules, *overlay.modules.values()], tree.root
