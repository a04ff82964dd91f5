"""The number of processes that serve. `server.workers` runs them."""

from dataclasses import dataclass

from regate.server.feature import Feature
from regate.server.options import value
from regate.server.parsers import parse_count

_MOST_WORKERS = 256


def _parse_workers(text: str) -> int:
    if (count := parse_count(text)) > _MOST_WORKERS:
        raise ValueError(f"must be {_MOST_WORKERS} at most")
    return count


@dataclass(kw_only=True)
class Workers(Feature):
    workers: int = value(
        "1", _parse_workers, "N", "How many processes serve. Each can use one core."
    )
