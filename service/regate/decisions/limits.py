"""The limits on a request and on a decision."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    request_bytes: int
    unzipped_bytes: int | None = None  # of a gzipped request, if not the same
    depth: int  # of an input
    batch: int  # requests in one
    seconds: float  # for one decision, waiting for a thread included
    items: int  # in a collection that a decision builds
    compute_threads: int  # slow decisions that compute at once
    wait_threads: int  # for decisions that block
