"""What is being served, and the outcome of the latest load."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class BundleStatus:
    name: str
    revision: str
    digest: str
    roots: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class LoadFailure:
    code: str
    message: str
    failed_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerStatus:
    pid: int  # 0 while it waits to be replaced
    serving: bool
    restarts: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    """Plain facts only, so that holding one keeps no old policy in memory."""

    revision: str
    bundles: tuple[BundleStatus, ...]
    loaded_at: datetime
    failure: LoadFailure | None = None
    warnings: tuple[str, ...] = ()  # why the policy may not be fully enforced
    # As OPA's health checks know them: each with whether it is ready.
    plugins: Mapping[str, bool] = field(default_factory=dict)
    workers: tuple[WorkerStatus, ...] = ()  # none if there is a single process
