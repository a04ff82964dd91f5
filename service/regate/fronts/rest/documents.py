"""Decisions: `/v1/data`, `/v0/data`, and the default decision at `/`."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from regate.decisions.decision import Decision
from regate.fronts.http.messages import Request, Response, error_response, json_response
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import (
    bad_request,
    is_on,
    parameters,
    read_body,
    read_fields,
    require_plain_path,
    segments,
)
from regate.fronts.rest.responses import answer, evaluation_failed
from regate.rego.paths import url_decision_path
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import DecodeError, decode_json

_NO_INPUT = {"code": "api_usage_warning", "message": "'input' key missing from the request"}

Present = Callable[[Decision], Response]


class Documents:
    def __init__(self, backend: Backend, *, default_decision: str) -> None:
        self._decider = backend.decider
        self._limits = backend.limits
        self._default_decision = default_decision

    def routes(self) -> list[Route]:
        return [
            Route("/v1/data", self._v1, methods=("GET", "POST"), subtree=True),
            Route("/v0/data", self._v0, methods=("POST",), subtree=True),
            Route("/", self._default, methods=("POST",)),
        ]

    def _v1(self, request: Request) -> Answer:
        require_plain_path(request)
        path, flags = _decision_path(request.path, "/v1/data"), parameters(request)
        if request.method == "POST":
            input = read_fields(request, self._limits).get("input")
            input = UNDEFINED if input is None else input
        else:
            input = self._input_parameter(flags)
        warn = input is UNDEFINED and request.method == "POST"
        return self._decide(path, input, flags, partial(self._present, flags, warn))

    def _v0(self, request: Request) -> Answer:
        require_plain_path(request)
        return self._bare(request, _decision_path(request.path, "/v0/data"))

    def _default(self, request: Request) -> Answer:
        return self._bare(request, self._default_decision)

    def _bare(self, request: Request, path: str) -> Answer:
        """The body is the input, and the answer is the result."""
        input, flags = read_body(request, self._limits), parameters(request)

        def present(decision: Decision) -> Response:
            if decision.result is UNDEFINED:
                return error_response(404, "undefined_document", f"document undefined: {path}")
            return answer(decision.result, flags)

        return self._decide(path, None if input is UNDEFINED else input, flags, present)

    def _decide(
        self, path: str, input: Value, flags: Mapping[str, str], present: Present
    ) -> Answer:
        strict = bool(flags) and is_on(flags, "strict-builtin-errors")
        if strict or (decision := self._decider.decide_inline(path, input)) is None:
            return self._decide_slowly(path, input, strict, present)
        return evaluation_failed(decision.error) if decision.error else present(decision)

    async def _decide_slowly(
        self, path: str, input: Value, strict: bool, present: Present
    ) -> Response:
        decision = await self._decider.decide(path, input, strict_builtin_errors=strict)
        return evaluation_failed(decision.error) if decision.error else present(decision)

    def _present(self, flags: Mapping[str, str], warn: bool, decision: Decision) -> Response:
        body: dict[str, Any] = {}
        if self._decider.is_logged:
            body["decision_id"] = decision.id
        if decision.result is not UNDEFINED:
            body["result"] = decision.result
        if warn:
            body["warning"] = _NO_INPUT
        if not flags:
            return json_response(body)
        if is_on(flags, "metrics") or is_on(flags, "instrument"):
            body["metrics"] = {"timer_rego_query_eval_ns": round(decision.seconds * 1e9)}
        if is_on(flags, "provenance"):
            bundles = {each.name: {"revision": each.revision} for each in decision.snapshot.bundles}
            body["provenance"] = {"version": version("regate"), "bundles": bundles}
        return answer(body, flags)

    def _input_parameter(self, flags: Mapping[str, str]) -> Value:
        if "input" not in flags:
            return UNDEFINED
        try:
            return decode_json(flags["input"], max_depth=self._limits.depth)
        except DecodeError as error:
            raise bad_request(f"parameter contains malformed input document: {error}") from None


@lru_cache(maxsize=1024)
def _decision_path(url_path: str, prefix: str) -> str:
    return url_decision_path(segments(url_path, prefix))
