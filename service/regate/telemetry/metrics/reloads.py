"""Counts reloads and dates bundles, from the changes of `Status`."""

from time import time

from regate.store.status import Status
from regate.telemetry.metrics.families import Family, Metrics

_RELOADS = Family("regate_reloads_total", "Loads after the first.", "counter", ("outcome",))
_FAILING = Family(
    "regate_reload_failing", "1 while the latest load has failed.", "gauge", is_shared=True
)
_WARNINGS = Family(
    "regate_status_warnings", "Reasons why policy may not be enforced.", "gauge", is_shared=True
)
_AGE = Family(
    "regate_bundle_age_seconds",
    "How long the bundle's present content has been served.",
    "gauge",
    ("bundle",),
    is_shared=True,
)
_REVISION = Family(
    "regate_bundle_info", "The revision served.", "gauge", ("bundle", "revision"), is_shared=True
)


class ReloadMetrics:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._successes = self._failures = 0
        self._since: dict[tuple[str, str], float] = {}  # by name and digest

    def observe(self, status: Status) -> None:
        before, now = self._status, status.loaded_at.timestamp()
        self._successes += status.loaded_at != before.loaded_at
        self._failures += status.failure is not None and status.failure != before.failure
        versions = ((each.name, each.digest) for each in status.bundles)
        self._since = {version: self._since.get(version, now) for version in versions}
        self._status = status

    def metrics(self) -> Metrics:
        status = self._status
        return {
            _RELOADS: {("success",): self._successes, ("failure",): self._failures},
            _FAILING: {(): int(status.failure is not None)},
            _WARNINGS: {(): len(status.warnings)},
            _AGE: {(name,): max(time() - since, 0) for (name, _), since in self._since.items()},
            _REVISION: {(each.name, each.revision): 1 for each in status.bundles},
        }
