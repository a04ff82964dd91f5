"""Database filters: `/v1/compile/PATH`."""

from collections.abc import Sequence
from typing import Any

from regate.compat.caches import cached
from regate.decisions.decision import Decision
from regate.decisions.filtering import FilterWork
from regate.filters.queries import OPTIONS, FilterQuery
from regate.filters.targets import MULTITARGET, TARGETS, collation_warnings
from regate.fronts.http.compression import Gzip, accepts_gzip
from regate.fronts.http.messages import Request, Response, bad_request, json_response
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.compiling import compile_answer
from regate.fronts.rest.requests import (
    body_size,
    given_input,
    read_fields,
    require_plain_path,
    segments,
)
from regate.fronts.rest.responses import evaluation_failed
from regate.rego.errors import INTERNAL_ERROR, RegoError
from regate.rego.paths import url_decision_path
from regate.rego.values import UNDEFINED, Value

_PREFIX = "/v1/compile"
_TARGET_OF_MEDIA_TYPE = {
    f"application/vnd.opa.{target.replace('+', '.')}+json": target
    for target in (*TARGETS, MULTITARGET)
}


def filter_route(backend: Backend, gzip: Gzip) -> Route:
    def ask(request: Request) -> Answer:
        if request.path == f"{_PREFIX}/":
            raise bad_request("missing required 'path' parameter")
        require_plain_path(request)
        return backend.decider.submit(_Filter(backend, gzip, request))

    return Route(f"{_PREFIX}/", ask, methods=("GET", "POST"), subtree=True, label=_PREFIX[1:])


class _Filter(FilterWork[Response]):
    origin: Request

    def __init__(self, backend: Backend, gzip: Gzip, request: Request) -> None:
        self.path, self.size, self.origin = _rule_path(request.path), body_size(request), request
        self._backend, self._gzip = backend, gzip
        self._media_type = request.header("accept") or ""
        if self._media_type not in _TARGET_OF_MEDIA_TYPE:
            given = self._media_type
            fault = f"unsupported header: {given}" if given else "missing required header"
            raise bad_request(f"Accept header: {fault}; use {', '.join(_TARGET_OF_MEDIA_TYPE)}")

    def read(self) -> Value:
        fields = read_fields(self.origin, self._backend.limits)
        target = _TARGET_OF_MEDIA_TYPE[self._media_type]
        try:
            self.filter = FilterQuery.of(fields.get("unknowns"), fields.get("options"), target)
        except ValueError as error:
            raise bad_request(f"error(s) occurred while decoding request: {error}") from None
        given = (fields.get("options") or {}).items()
        self._unused = [name for name, value in given if value and name.lower() not in OPTIONS]
        return given_input(fields)

    def answer(self, decision: Decision) -> Response:
        if error := decision.error:
            is_ours = error.code.startswith("eval_") or error.code == INTERNAL_ERROR
            return evaluation_failed(error) if is_ours else _refused(error)
        body: dict[str, Any] = {"decision_id": decision.id} if self._backend.is_logged else {}
        warnings: Sequence[str] = ()
        if decision.result is not UNDEFINED:
            body["result"] = decision.result
            warnings = collation_warnings(decision.result, self.filter.target)
        response = compile_answer(
            body, self.origin, decision, self._gzip, unused_options=self._unused, warnings=warnings
        )
        response.content_type = self._media_type
        return response

    def has_slow_answer(self, decision: Decision) -> bool:
        return decision.result is not UNDEFINED and accepts_gzip(self.origin)


def _refused(error: RegoError) -> Response:
    errors = [
        each.as_json() | ({"details": {"details": each.hint}} if each.hint else {})
        for each in error.errors
    ]
    message = "error(s) occurred while evaluating query"
    return json_response({"code": "evaluation_error", "message": message, "errors": errors}, 400)


@cached()
def _rule_path(url_path: str) -> str:
    return url_decision_path(segments(url_path, _PREFIX))
