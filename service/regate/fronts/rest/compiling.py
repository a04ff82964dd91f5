"""What the two routes of `/v1/compile` add to their answers."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from regate.decisions.decision import Decision
from regate.fronts.http.compression import Gzip
from regate.fronts.http.messages import Request, Response
from regate.fronts.rest.requests import parameters
from regate.fronts.rest.responses import answer, asked_metrics, usage_warning


def compile_answer(
    body: dict[str, Any],
    request: Request,
    decision: Decision,
    gzip: Gzip,
    *,
    unused_options: Iterable[str],
    warnings: Sequence[str] = (),
) -> Response:
    flags = parameters(request)
    body |= asked_metrics(flags, "timer_rego_partial_eval_ns", decision)
    unused = [f"options.{name[:100]}" for name in islice(unused_options, 10)]
    if unused := unused + ["?explain"] * (flags.get("explain", "off") != "off"):
        warnings = [f"/v1/compile does not act on {', '.join(unused)}", *warnings]
    if warnings:
        body |= usage_warning("; ".join(warnings))
    return gzip.applied(request, answer(body, flags))
