"""`Filter`."""

from typing import Any, get_args

from regate.decisions.decision import Decision
from regate.decisions.filtering import FilterWork
from regate.filters.dialects import Placeholder
from regate.filters.encoding import encode_filter
from regate.filters.filter import Filter
from regate.filters.queries import FilterQuery
from regate.filters.targets import TARGETS
from regate.fronts.grpc.calls import Answer, Call
from regate.fronts.grpc.errors import CallError, invalid_request
from regate.fronts.grpc.inputs import input_size, read_input
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.lifecycle import Backend
from regate.rego.runtime.context import Options
from regate.rego.values import Value
from regate.rego.values.json_codec import encode_json
from regate.v1.policy_pb2 import FilterRequest, FilterResponse


def filter_methods(backend: Backend) -> Methods:
    def ask(wire: bytes, call: Call) -> Answer:
        request = parse(FilterRequest, wire)
        return backend.decider.submit(_Filter(request, len(wire), call, backend.limits.depth))

    return {"regate.v1.PolicyService/Filter": ask}


class _Filter(FilterWork[FilterResponse]):
    def __init__(self, request: FilterRequest, size: int, call: Call, max_depth: int) -> None:
        self.path, self.size = request.path, input_size(request, size)
        self._request, self._call, self._max_depth = request, call, max_depth

    def time_left(self) -> float | None:
        return self._call.time_remaining()

    def read(self) -> Value:
        request = self._request
        if not self.path:
            raise invalid_request("path is required, such as docs/visible")
        if request.target not in ("", *TARGETS):
            raise invalid_request(f"the target is one of {', '.join(TARGETS)}")
        if request.placeholder not in ("", *get_args(Placeholder)):
            raise invalid_request(f"the placeholder is one of {', '.join(get_args(Placeholder))}")
        try:
            self.filter = FilterQuery.of(list(request.unknowns), {"maskRule": request.mask_rule})
        except ValueError as error:
            raise invalid_request(str(error)) from None
        return read_input(request, self._max_depth)

    def evaluate(self, decision: Decision, options: Options) -> Any:
        allowed, result = super().evaluate(decision, options)
        return allowed, result, _response(allowed, self._request)

    def conclude(self, decision: Decision, outcome: Any) -> None:
        super().conclude(decision, outcome)
        self._response: FilterResponse = outcome[2]

    def answer(self, decision: Decision) -> FilterResponse:
        if error := decision.error:
            raise CallError.of(error, decision.id, error.one_line())
        response = self._response
        response.decision_id, response.revision = decision.id, decision.snapshot.revision
        return response


def _response(allowed: Filter, request: FilterRequest) -> FilterResponse:
    response = FilterResponse(
        allows_nothing=allowed.allows_nothing,
        allows_everything=allowed.allows_everything,
        masks_json=_json(allowed.masks) if allowed.masks else "",
    )
    language, _, name = request.target.partition("+")
    if language == "sql":
        placeholder: Any = request.placeholder or None
        response.sql, parameters = allowed.sql(name, placeholder=placeholder)
        response.parameters_json = _json(parameters)
    elif language == "ucast":
        response.ucast_json = _json(allowed.ucast(name))
    else:
        response.filter_json = _json(encode_filter(allowed))
    return response


def _json(value: Any) -> str:
    return encode_json(value).decode()
