"""Bundle signatures: every source is checked, wherever its bundle comes from."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from regate.fronts.errors import StartError
from regate.server.feature import Feature, Loading
from regate.server.options import refuse_empty_variables, repeated, switch, value
from regate.server.parsers import parse_patterns

if TYPE_CHECKING:
    from regate.bundles import BundleFiles
    from regate.bundles.signatures import Verification
    from regate.server.config_opa import Signing
    from regate.server.settings import Settings
    from regate.store.sources import BundleSource


@dataclass(kw_only=True)
class Signatures(Feature):
    verification_key: str | None = value(
        None, str, "KEY", "Load only bundles signed by this key: a PEM file, or an HMAC secret."
    )
    verification_key_id: str = value("default", str, "NAME", "That key's name.")
    signing_alg: str = value("RS256", str, "NAME", "That key's algorithm.")
    scope: str | None = value(None, str, "TEXT", "The scope that bundles must be signed for.")
    exclude_files_verify: tuple[str, ...] = repeated(
        "GLOB", "Files that need not be signed.", parse_patterns
    )
    skip_verify: bool = switch(False, "Load a signed bundle without checking its signature.")

    def prepare(self, loading: Loading) -> None:
        verification = self.verification(loading.settings)
        loading.wrappers.append(lambda source: VerifiedSource(source, verification))

    def verification(self, settings: Settings, signing: Signing | None = None) -> Verification:
        """What is demanded of a bundle, which may have `signing` settings of its own."""
        from regate.bundles.keys import read_key
        from regate.bundles.signatures import Verification

        keys, key_id = dict(settings.config.keys), ""
        if self.verification_key is not None:
            key_id = self.verification_key_id
            try:
                keys[key_id] = read_key(self.verification_key, self.signing_alg)
                keys[key_id].for_verifying()
            except ValueError as error:
                raise StartError(f"--verification-key: {error}") from None
        refuse_empty_variables(verification_key=self.verification_key, scope=self.scope)
        if keys and self.skip_verify:
            raise StartError("--skip-verify contradicts the verification key that is configured")
        if self.scope and not keys:
            raise StartError("--scope needs a key to verify with")
        general = Verification(
            keys=keys,
            key_id=key_id,
            scope=self.scope or "",
            exclude=[glob for each in self.exclude_files_verify for glob in each.split(",")],
            skip=self.skip_verify,
        )
        if signing is None:
            return general
        return replace(
            general,
            key_id=signing.key_id or general.key_id,
            scope=signing.scope or general.scope,
            exclude=signing.exclude or general.exclude,
            skip=signing.is_exempt or general.skip,
        )


@dataclass(frozen=True, slots=True)
class VerifiedSource:
    source: BundleSource
    verification: Verification

    def fingerprint(self) -> Hashable:
        return self.source.fingerprint()

    def read(self) -> BundleFiles:
        return self.verification.check(self.source.read())
