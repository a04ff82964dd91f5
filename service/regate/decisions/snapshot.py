"""One revision of everything that a decision reads, and how it is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from regate.admission import AdmissionPolicy, compile_admission
from regate.bundles import Bundle, BundleFiles, parse_bundle
from regate.decisions.image_review import image_policy_of
from regate.policy import Policy
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import RegoVersion


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Snapshot:
    """It never changes, so whatever reads one snapshot cannot mix two revisions."""

    policy: Policy
    admission: AdmissionPolicy
    images: AdmissionPolicy  # the part of `admission` that judges an ImageReview
    bundles: tuple[Bundle, ...]
    revision: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SnapshotBuilder:
    engine: str
    rego_version: RegoVersion | None
    builtins: Sequence[Callable[..., Any]]
    host: Host

    def build(self, contents: Sequence[BundleFiles], previous: Snapshot | None) -> Snapshot:
        """Compile the bundles, or give `previous` back if they are the same. Raises `RegoError`."""
        known = {bundle.name: bundle for bundle in previous.bundles} if previous else {}
        bundles = tuple(self._parse(files, known.get(files.name)) for files in contents)
        if previous and bundles == previous.bundles:
            return previous
        policy = Policy.from_bundles(
            bundles,
            engine=self.engine,
            builtins=self.builtins,
            host=self.host,
            previous=previous.policy if previous else None,
        )
        admission = compile_admission(
            bundles,
            engine=self.engine,
            builtins=self.builtins,
            host=self.host,
            previous=previous.admission if previous else None,
        )
        return Snapshot(
            policy=policy,
            admission=admission,
            images=image_policy_of(admission),
            bundles=bundles,
            revision=",".join(bundle.revision for bundle in bundles),
        )

    def _parse(self, files: BundleFiles, known: Bundle | None) -> Bundle:
        if known and known.digest == files.digest:
            return known
        return parse_bundle(files, rego_version=self.rego_version, previous=known)
