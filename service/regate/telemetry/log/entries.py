"""What is taken from a decision on the request's path.

Values are kept as JSON. That is quick, gives their true size, and means that masking works on a
copy, and so can never change what a policy or a caller sees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time_ns
from typing import Any

from regate.decisions.decision import Decision
from regate.rego.values import UNDEFINED
from regate.rego.values.json_codec import encode_json
from regate.store.snapshot import Snapshot
from regate.telemetry.log.calls import pack_calls

_OVERHEAD_BYTES = 400  # of an entry's own objects


@dataclass(slots=True)
class CapturedDecision:
    id: str
    path: str
    snapshot: Snapshot
    input: bytes  # empty if undefined, as is `result`
    result: bytes
    seconds: float
    ended_ns: int
    size: int
    query: str | None = None
    custom: bytes = b""  # what a request for a filter asked
    error: dict[str, Any] | None = None
    calls: bytes = b""
    failed_open: Sequence[str] = ()
    context: dict[str, Any] | None = None  # the record's fields about the request


def capture(
    decision: Decision, headers: Sequence[str] = (), with_calls: bool = True
) -> CapturedDecision:
    input = b"" if decision.input is UNDEFINED else encode_json(decision.input)
    result = b"" if decision.result is UNDEFINED else encode_json(decision.result)
    entry = CapturedDecision(
        decision.id,
        decision.path,
        decision.snapshot,
        input,
        result,
        decision.seconds,
        time_ns(),
        _OVERHEAD_BYTES + len(input) + len(result) + len(decision.path),
    )
    if decision.query is not None:
        entry.query = decision.query
        entry.size += len(decision.query)
    if decision.filter:
        entry.custom = encode_json(decision.filter.as_record())
        entry.size += len(entry.custom)
    if decision.error:
        entry.error = decision.error.as_json()
        entry.size += len(decision.error.message)
    if decision.builtin_calls and with_calls:
        entry.calls = pack_calls(decision.builtin_calls)
        entry.size += len(entry.calls)
    if decision.verdict and decision.verdict.ignored:
        entry.failed_open = sorted({each.constraint for each in decision.verdict.ignored})
    if decision.origin or decision.trace:
        entry.context = _context(decision, headers)
        entry.size += len(encode_json(entry.context)) if headers else 0
    return entry


def _context(decision: Decision, headers: Sequence[str]) -> dict[str, Any]:
    context: dict[str, Any] = {}
    if origin := decision.origin:
        context["requested_by"] = origin.client or "@"  # as Go names a Unix socket's client
        if origin.number:
            context["req_id"] = origin.number
        if found := {
            name: texts for name in headers if (texts := origin.header_values(name.lower()))
        }:
            context["request_context"] = {"http": {"headers": found}}
    if decision.trace:
        context["trace_id"], context["span_id"] = decision.trace
    return context
