"""Decisions: `/v1/data`, `/v0/data`, and the default decision at `/`."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from regate.compat.caches import cached
from regate.decisions.decision import Decision
from regate.decisions.work import Work
from regate.fronts.http.compression import Gzip, accepts_gzip
from regate.fronts.http.messages import (
    Request,
    Response,
    bad_request,
    error_response,
    json_response,
)
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import (
    body_size,
    given_input,
    is_on,
    parameters,
    read_body,
    read_fields,
    require_plain_path,
    segments,
)
from regate.fronts.rest.responses import answer, asked_metrics, evaluation_failed, usage_warning
from regate.fronts.rest.traces import asked_mode, explanation, untraced
from regate.rego.paths import url_decision_path
from regate.rego.runtime.context import Options
from regate.rego.tracing.events import Mode
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import DecodeError, decode_json

_NO_INPUT = usage_warning("'input' key missing from the request")


def document_routes(
    backend: Backend, *, default_decision: str, gzip: Gzip, allow_explain: bool = False
) -> list[Route]:
    submit = backend.decider.submit

    def v1(request: Request) -> Answer:
        require_plain_path(request)
        path = _decision_path(request.path)
        if request.query and allow_explain and (mode := asked_mode(parameters(request))):
            return submit(_Traced(backend, gzip, request, path, mode))
        return submit(_Wrapped(backend, gzip, request, path))

    def v0(request: Request) -> Answer:
        require_plain_path(request)
        return submit(_Bare(backend, gzip, request, _decision_path(request.path)))

    return [
        Route("/v1/data", v1, methods=("GET", "POST"), subtree=True),
        Route("/v0/data", v0, methods=("POST",), subtree=True),
        Route(
            "/",
            lambda each: submit(_Bare(backend, gzip, each, default_decision)),
            methods=("POST",),
            label="index",
        ),
    ]


class _Document(Work[Response]):
    origin: Request

    def __init__(self, backend: Backend, gzip: Gzip, request: Request, path: str) -> None:
        self.path, self.size, self._gzip = path, body_size(request), gzip
        self._backend, self.origin, self._flags = backend, request, parameters(request)

    def evaluate(self, decision: Decision, options: Options) -> Any:
        options = self._as_asked(options) if self._flags else options
        return decision.snapshot.policy.evaluate(self.path, decision.input, options=options)

    def _as_asked(self, options: Options) -> Options:
        is_strict = is_on(self._flags, "strict-builtin-errors")
        return replace(options, strict_builtin_errors=True) if is_strict else options

    def has_slow_answer(self, decision: Decision) -> bool:
        return type(decision.result) in (dict, list) and accepts_gzip(self.origin)

    def answer(self, decision: Decision) -> Response:
        response = evaluation_failed(decision.error) if decision.error else self.present(decision)
        return self._gzip.applied(self.origin, response)

    def present(self, decision: Decision) -> Response:
        raise NotImplementedError


class _Bare(_Document):
    """The body is the input, and the answer is the result."""

    def read(self) -> Value:
        input = read_body(self.origin, self._backend.limits)
        return None if input is UNDEFINED else input

    def present(self, decision: Decision) -> Response:
        if decision.result is UNDEFINED:
            return error_response(404, "undefined_document", f"document undefined: {self.path}")
        return answer(decision.result, self._flags)


class _Wrapped(_Document):
    """The input and the result are each a field of an object."""

    def read(self) -> Value:
        if self.origin.method == "POST":
            return given_input(read_fields(self.origin, self._backend.limits))
        if "input" not in self._flags:
            return UNDEFINED
        try:
            return decode_json(self._flags["input"], max_depth=self._backend.limits.depth)
        except DecodeError as error:
            raise bad_request(f"parameter contains malformed input document: {error}") from None

    def present(self, decision: Decision) -> Response:
        body: dict[str, Any] = {"decision_id": decision.id} if self._backend.is_logged else {}
        if decision.result is not UNDEFINED:
            body["result"] = decision.result
        if decision.input is UNDEFINED and self.origin.method == "POST":
            body |= _NO_INPUT
        if not self._flags:
            return json_response(body)
        return answer(
            self._explanation(decision) | body | _extras(decision, self._flags), self._flags
        )

    def _explanation(self, decision: Decision) -> dict[str, Any]:
        return untraced(self._flags)


class _Traced(_Wrapped):
    is_slow = True

    def __init__(
        self, backend: Backend, gzip: Gzip, request: Request, path: str, mode: Mode
    ) -> None:
        super().__init__(backend, gzip, request, path)
        self._mode = mode

    def evaluate(self, decision: Decision, options: Options) -> Any:
        policy, options = decision.snapshot.policy, self._as_asked(options)
        return policy.evaluate_traced(self.path, decision.input, self._mode, options=options)

    def conclude(self, decision: Decision, outcome: Any) -> None:
        decision.result, self._events = outcome

    def has_slow_answer(self, decision: Decision) -> bool:
        return True

    def _explanation(self, decision: Decision) -> dict[str, Any]:
        if decision.result is UNDEFINED and self._mode != "full":  # as in OPA
            return {}
        return explanation(self._events, self._flags)


def _extras(decision: Decision, flags: Mapping[str, str]) -> dict[str, Any]:
    extras = asked_metrics(flags, "timer_rego_query_eval_ns", decision)
    if is_on(flags, "provenance"):
        bundles = {each.name: {"revision": each.revision} for each in decision.snapshot.bundles}
        extras["provenance"] = {"version": version("regate"), "bundles": bundles}
    return extras


@cached()
def _decision_path(url_path: str) -> str:
    return url_decision_path(segments(url_path, url_path[: len("/v1/data")]))
