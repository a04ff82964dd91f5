"""`Decide`, `DecideBatch` and `DecideStream`."""

import asyncio
from time import monotonic
from typing import Any

from grpc import StatusCode

from regate.decisions.decision import Decision
from regate.decisions.scheduler import INLINE_BYTES
from regate.decisions.work import Work
from regate.fronts.grpc.calls import Answer, Call
from regate.fronts.grpc.errors import CallError, invalid_request, past_limit, wire_text
from regate.fronts.grpc.inputs import VALUE_FACTOR, read_input
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.grpc.values import UnfitValueError, fill_value
from regate.fronts.lifecycle import Backend
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import encode_json
from regate.store.snapshot import Snapshot
from regate.v1.policy_pb2 import (
    DecideBatchRequest,
    DecideBatchResponse,
    DecideRequest,
    DecideResponse,
)

# A batch lets other calls in this often.
_TURN_SECONDS = 0.001
_BOOLEANS = ("false", "true")


def decide_methods(backend: Backend, *, allow_explain: bool) -> Methods:
    service = _Service(backend, allow_explain)
    return {
        "regate.v1.PolicyService/Decide": service.single,
        "regate.v1.PolicyService/DecideBatch": service.batch,
        "regate.v1.PolicyService/DecideStream": service.stream_item,
    }


class _Service:
    def __init__(self, backend: Backend, allow_explain: bool) -> None:
        self.allow_explain = allow_explain
        self.limits = backend.limits
        self._submit = backend.decider.submit
        self._store = backend.decider.store

    def single(self, wire: bytes, call: Call) -> Answer:
        request, snapshot = parse(DecideRequest, wire), self._store.snapshot
        return self._submit(_Single(self, call, snapshot, request, len(wire), DecideResponse()))

    def stream_item(self, wire: bytes, call: Call) -> Answer:
        snapshot, response = self._store.snapshot, DecideResponse()
        try:
            request = parse(DecideRequest, wire)
        except CallError as error:
            return _with_error(response, error, snapshot)
        return self._submit(_Item(self, call, snapshot, request, len(wire), response))

    async def batch(self, wire: bytes, call: Call) -> DecideBatchResponse:
        requests, limits = parse(DecideBatchRequest, wire).requests, self.limits
        if len(requests) > limits.batch:
            raise past_limit(
                f"the batch has {len(requests):,} requests; the limit is {limits.batch:,}"
            )
        snapshot, answers = self._store.snapshot, DecideBatchResponse()
        add, room = answers.responses.add, limits.request_bytes
        is_small = len(wire) * VALUE_FACTOR <= INLINE_BYTES
        turn_ends = monotonic() + _TURN_SECONDS
        for request in requests:
            size, response = 0 if is_small else request.ByteSize(), add()
            answer = self._submit(_Item(self, call, snapshot, request, size, response))
            if not isinstance(answer, DecideResponse):
                await answer
            # Without this, a small batch could ask for ten thousand copies of all the data.
            room -= response.ByteSize()
            if room < 0:
                raise past_limit(
                    f"the answers pass the limit of {limits.request_bytes:,} bytes; split the batch"
                )
            if monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = monotonic() + _TURN_SECONDS
        return answers


class _Single(Work[DecideResponse]):
    """It fills in the response that it is given. A fault becomes the status of the call."""

    snapshot: Snapshot

    def __init__(
        self,
        service: _Service,
        call: Call,
        snapshot: Snapshot,
        request: DecideRequest,
        size: int,
        response: DecideResponse,
    ) -> None:
        self._service, self._call, self._request, self._response = service, call, request, response
        self.path, self.snapshot, self.is_slow = request.path, snapshot, request.explain
        self._as_json = request.HasField("input_json")
        self.size = size if self._as_json else size * VALUE_FACTOR

    def time_left(self) -> float | None:
        return self._call.time_remaining()

    def read(self) -> Value:
        request, depth = self._request, self._service.limits.depth
        if not self.path:
            raise invalid_request("path is required, such as authz/allow")
        if self.is_slow and not self._service.allow_explain:
            message = "explanations reveal policy and data: start the server with --allow-explain"
            raise CallError(StatusCode.PERMISSION_DENIED, "explain_not_allowed", message)
        return read_input(request, depth)

    def evaluate(self, decision: Decision, options: Options) -> Any:
        if not self.is_slow:
            return self.snapshot.policy.evaluate(self.path, decision.input, options=options)
        why = self.snapshot.policy.explain(self.path, decision.input, options=options)
        return why.result, wire_text(why.text()), encode_json(why.as_json()).decode()

    def conclude(self, decision: Decision, outcome: Any) -> None:
        if self.is_slow:
            outcome, self._response.explanation, self._response.explanation_json = outcome
        decision.result = outcome

    def has_slow_answer(self, decision: Decision) -> bool:
        return not self._as_json and type(decision.result) in (dict, list)

    def answer(self, decision: Decision) -> DecideResponse:
        if decision.error:
            return self.refuse(CallError.of(decision.error, decision.id))
        response = self._response
        response.revision, response.decision_id = self.snapshot.revision, decision.id
        if decision.result is UNDEFINED:
            return response
        if self._as_json:
            result = decision.result
            is_boolean = type(result) is bool
            response.result_json = _BOOLEANS[result] if is_boolean else encode_json(result).decode()
        else:
            try:
                fill_value(response.result, decision.result)
            except UnfitValueError as error:
                status, message = StatusCode.OUT_OF_RANGE, f"the result {error}"
                return self.refuse(CallError(status, "unfit_result", message, decision.id))
        response.defined = True
        return response


class _Item(_Single):
    """One of a batch or a stream, whose fault is its own."""

    def refuse(self, error: Exception) -> DecideResponse:
        if not isinstance(error, CallError):
            raise error
        return _with_error(self._response, error, self.snapshot)


def _with_error(response: DecideResponse, error: CallError, snapshot: Snapshot) -> DecideResponse:
    response.revision = snapshot.revision
    response.decision_id = error.decision_id
    response.error.CopyFrom(error.as_message())  # which clears any part of a result
    return response
