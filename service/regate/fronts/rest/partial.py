"""Partial evaluation: `POST /v1/compile`."""

from collections.abc import Mapping
from typing import Any

from regate.compat.caches import cached
from regate.decisions.decision import Decision
from regate.decisions.work import Work
from regate.fronts.http.compression import Gzip
from regate.fronts.http.messages import Request, Response, bad_request
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.compiling import compile_answer
from regate.fronts.rest.queries import LONGEST_QUERY, query_text, refuse_network
from regate.fronts.rest.requests import body_size, given_input, in_lower_case, read_fields
from regate.fronts.rest.responses import evaluation_failed, refused_rego
from regate.policy import PartialOptions
from regate.rego.errors import PARSE_ERROR, OverBudgetError
from regate.rego.runtime.context import Options
from regate.rego.values import Value

_LONGEST_INLINE = 1024  # characters of a query that are parsed on the event loop
_OPTIONS = frozenset({"disableinlining", "nondeterministicbuiltins"})
_refuse_network = cached()(refuse_network)


def partial_route(backend: Backend, gzip: Gzip) -> Route:
    def ask(request: Request) -> Answer:
        return backend.decider.submit(_Compile(backend, gzip, request))

    return Route("/v1/compile", ask, methods=("POST",))


class _Compile(Work[Response]):
    origin: Request
    path = ""
    is_observed = False  # it decides nothing, so as in OPA it is not in the decision log

    def __init__(self, backend: Backend, gzip: Gzip, request: Request) -> None:
        self.origin, self.size = request, body_size(request)
        self._limits, self._gzip = backend.limits, gzip

    def read(self) -> Value:
        fields = read_fields(self.origin, self._limits)
        self._text = query_text(fields.get("query") or "")
        if not self._text.strip():
            raise bad_request("missing required 'query' value")
        given = in_lower_case(_field(fields, "options", dict, "an object") or {})
        self._unused = sorted(given.keys() - _OPTIONS)
        unknowns = _refs(fields, "unknowns")
        self._asked = PartialOptions(
            unknowns=["input"] if unknowns is None else unknowns,
            disable_inlining=_refs(given, "disableInlining") or (),
            nondeterministic=bool(_field(given, "nondeterministicBuiltins", bool, "a boolean")),
        )
        return given_input(fields)

    def evaluate(self, decision: Decision, options: Options) -> Value:
        if len(self._text) > _LONGEST_INLINE and options.inline_budget is not None:
            raise OverBudgetError
        _refuse_network(self._text)
        return decision.snapshot.policy.partial_rego(
            self._text, decision.input, lambda rego: rego.as_json(), options=options, **self._asked
        )

    def has_slow_answer(self, decision: Decision) -> bool:
        return decision.error is None

    def answer(self, decision: Decision) -> Response:
        if error := decision.error:
            if not error.code.startswith("rego_"):
                return evaluation_failed(error)
            if error.location is None:  # it is not in the query, but in a ref beside it
                return bad_request(error.one_line()).response
            doing = "parsing query" if error.code == PARSE_ERROR else "compiling module(s)"
            return refused_rego(doing, error)
        body = {"result": decision.result}
        return compile_answer(body, self.origin, decision, self._gzip, unused_options=self._unused)


def _field(fields: Mapping[str, Value], name: str, kind: type, described: str) -> Any:
    value = fields.get(name.lower())
    if value is not None and type(value) is not kind:
        raise bad_request(f"error(s) occurred while decoding request: {name} must be {described}")
    return value


def _refs(fields: Mapping[str, Value], name: str) -> list[str] | None:
    described = f"an array of strings, with at most {LONGEST_QUERY} characters in all"
    refs: list[Any] | None = _field(fields, name, list, described)
    if refs and (set(map(type, refs)) != {str} or sum(map(len, refs)) > LONGEST_QUERY):
        raise bad_request(f"error(s) occurred while decoding request: {name} must be {described}")
    return refs
