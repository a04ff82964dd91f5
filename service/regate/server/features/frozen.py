"""Frozen mode: the first policy is the only one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import structlog

from regate.rego.errors import RegoError
from regate.server.feature import Feature, Leader, Loading
from regate.server.options import refuse_empty_variables, repeated, switch

if TYPE_CHECKING:
    from regate.store.snapshot import Snapshot

FROZEN_ERROR = "frozen_error"

log = structlog.get_logger()


def _parse_digest(text: str) -> str:
    if not (found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text.strip().lower())):
        raise ValueError(f"{text!r} is not a digest such as `regate digest` prints")
    return f"sha256:{found[1]}"


@dataclass(kw_only=True)
class Frozen(Feature):
    frozen: bool = switch(False, "Load once, then accept no change to policy or data.")
    frozen_digest: tuple[str, ...] = repeated(
        "DIGEST", "Be frozen, and start only with bundles of these digests.", _parse_digest
    )

    @property
    def is_on(self) -> bool:
        return self.frozen or bool(self.frozen_digest)

    def prepare(self, loading: Loading) -> None:
        refuse_empty_variables(frozen=self.is_on, frozen_digest=self.frozen_digest)
        if self.is_on:
            loading.gates.append(_Once(self.frozen_digest))

    async def lead(self, leader: Leader) -> None:
        if self.is_on:
            leader.reloader.freeze()


@dataclass
class _Once:
    """A gate that lets one revision through, so that none slips in while the server starts."""

    pins: tuple[str, ...]
    is_shut: bool = field(init=False, default=False)

    def prepare(self, snapshot: Snapshot) -> None:
        if self.is_shut:
            raise RegoError(FROZEN_ERROR, "the policy is frozen")
        if not self.pins:
            return
        for bundle in snapshot.bundles:
            if bundle.digest not in self.pins:
                message = f"{bundle.name} has the digest {bundle.digest}, which is not pinned"
                raise RegoError(FROZEN_ERROR, message)
        if missing := sorted(set(self.pins) - {bundle.digest for bundle in snapshot.bundles}):
            raise RegoError(FROZEN_ERROR, f"no bundle has the pinned digest {missing[0]}")

    def went_live(self, snapshot: Snapshot) -> None:
        self.is_shut = True
        log.info("policy frozen", digests=[bundle.digest for bundle in snapshot.bundles])
