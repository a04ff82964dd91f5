"""What the embedding program hands to Rego, which has no clock or network of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from regate.rego.values import Object


@dataclass(frozen=True, slots=True, kw_only=True)
class Host:
    clock_ns: Callable[[], int] = time.time_ns
    runtime: Object = field(default_factory=dict)  # what `opa.runtime` returns
