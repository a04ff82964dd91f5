"""`Decide`, `DecideBatch` and `DecideStream`."""

import asyncio
from collections.abc import Awaitable
from time import monotonic

from grpc import StatusCode

from regate.decisions.decision import Decision
from regate.fronts.grpc.calls import Answer, Call
from regate.fronts.grpc.errors import CallError, invalid_request, past_limit, wire_text
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.grpc.values import UnfitValueError, fill_value, from_value
from regate.fronts.lifecycle import Backend
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json
from regate.store.snapshot import Snapshot
from regate.v1.policy_pb2 import (
    DecideBatchRequest,
    DecideBatchResponse,
    DecideRequest,
    DecideResponse,
)

# A batch lets other calls in this often.
_TURN_SECONDS = 0.001
# A larger Value takes milliseconds to convert, so that happens on a thread.
_INLINE_VALUE_BYTES = 32 << 10
# Only a slower decision can have such a result.
_SMALL_RESULT_SECONDS = 0.002


def decide_methods(backend: Backend, *, allow_explain: bool) -> Methods:
    service = _Decide(backend, allow_explain)
    return {
        "regate.v1.PolicyService/Decide": service.single,
        "regate.v1.PolicyService/DecideBatch": service.batch,
        "regate.v1.PolicyService/DecideStream": service.stream_item,
    }


class _Decide:
    def __init__(self, backend: Backend, allow_explain: bool) -> None:
        self._allow_explain = allow_explain
        self._decider = backend.decider
        self._live = backend.decider.live
        self._limits = backend.limits

    def single(self, wire: bytes, call: Call) -> Answer:
        response = DecideResponse()
        rest = self._answer(parse(DecideRequest, wire), response, self._live.snapshot, call)
        return _completed(response, rest) if rest else response

    def stream_item(self, wire: bytes, call: Call) -> Answer:
        snapshot, response = self._live.snapshot, DecideResponse()
        try:
            if rest := self._answer(parse(DecideRequest, wire), response, snapshot, call):
                return _completed_item(response, rest, snapshot)
        except CallError as error:
            _set_error(response, error, snapshot)
        return response

    async def batch(self, wire: bytes, call: Call) -> DecideBatchResponse:
        requests, limits = parse(DecideBatchRequest, wire).requests, self._limits
        if len(requests) > limits.batch:
            raise past_limit(
                f"the batch has {len(requests):,} requests; the limit is {limits.batch:,}"
            )
        snapshot, answers = self._live.snapshot, DecideBatchResponse()
        add, room = answers.responses.add, limits.request_bytes
        turn_ends = monotonic() + _TURN_SECONDS
        for request in requests:
            response = add()
            try:
                if rest := self._answer(request, response, snapshot, call):
                    await rest
            except CallError as error:
                _set_error(response, error, snapshot)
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

    def _answer(
        self, request: DecideRequest, response: DecideResponse, snapshot: Snapshot, call: Call
    ) -> Awaitable[None] | None:
        """Fill in the response, or give what will, or raise `CallError`. Most need no waiting."""
        response.revision = snapshot.revision
        if not (path := request.path):
            raise invalid_request("path is required, such as authz/allow")
        if as_json := request.HasField("input_json"):
            input = self._json_input(request)
        elif request.ByteSize() > _INLINE_VALUE_BYTES:
            return self._answer_large(request, response, snapshot, call)
        else:
            input = self._value_input(request)
        if not request.explain and (
            decision := self._decider.decide_inline(path, input, snapshot=snapshot)
        ):
            return _fill(response, decision, as_json)
        return self._answer_slowly(request, input, response, snapshot, call)

    async def _answer_large(
        self, request: DecideRequest, response: DecideResponse, snapshot: Snapshot, call: Call
    ) -> None:
        input = await asyncio.to_thread(self._value_input, request)
        await self._answer_slowly(request, input, response, snapshot, call)

    async def _answer_slowly(
        self,
        request: DecideRequest,
        input: Value,
        response: DecideResponse,
        snapshot: Snapshot,
        call: Call,
    ) -> None:
        path, timeout = request.path, call.time_remaining()
        if request.explain:
            decision = await self._explain(path, input, response, snapshot, timeout)
        else:
            decision = await self._decider.decide(path, input, timeout=timeout, snapshot=snapshot)
        if rest := _fill(response, decision, request.HasField("input_json")):
            await rest

    async def _explain(
        self,
        path: str,
        input: Value,
        response: DecideResponse,
        snapshot: Snapshot,
        timeout: float | None,
    ) -> Decision:
        if not self._allow_explain:
            message = "explanations reveal policy and data: start the server with --allow-explain"
            raise CallError(StatusCode.PERMISSION_DENIED, "explain_not_allowed", message)
        decision, why = await self._decider.explain(path, input, timeout=timeout, snapshot=snapshot)
        if why:
            response.explanation, response.explanation_json = await asyncio.to_thread(
                lambda: (wire_text(why.text()), encode_json(why.as_json()).decode())
            )
        return decision

    def _json_input(self, request: DecideRequest) -> Value:
        if request.HasField("input"):
            raise invalid_request("set input or input_json, not both")
        try:
            return decode_json(request.input_json, max_depth=self._limits.depth)
        except DecodeError as error:
            raise invalid_request(f"input_json: {error}") from None

    def _value_input(self, request: DecideRequest) -> Value:
        if not request.HasField("input"):
            return UNDEFINED
        try:
            return from_value(request.input, self._limits.depth)
        except UnfitValueError as error:
            raise invalid_request(f"input {error}") from None


async def _completed(response: DecideResponse, rest: Awaitable[None]) -> DecideResponse:
    await rest
    return response


async def _completed_item(
    response: DecideResponse, rest: Awaitable[None], snapshot: Snapshot
) -> DecideResponse:
    try:
        await rest
    except CallError as error:
        _set_error(response, error, snapshot)
    return response


def _fill(response: DecideResponse, decision: Decision, as_json: bool) -> Awaitable[None] | None:
    if decision.error:
        raise CallError.of(decision.error, decision.id)
    response.decision_id = decision.id
    if decision.result is UNDEFINED:
        return None
    if as_json:
        response.result_json = encode_json(decision.result).decode()
        response.defined = True
    elif decision.seconds > _SMALL_RESULT_SECONDS and type(decision.result) in (dict, list):
        return asyncio.to_thread(_set_result, response, decision)
    else:
        _set_result(response, decision)
    return None


def _set_result(response: DecideResponse, decision: Decision) -> None:
    try:
        fill_value(response.result, decision.result)
    except UnfitValueError as error:
        message = f"the result {error}"
        raise CallError(StatusCode.OUT_OF_RANGE, "unfit_result", message, decision.id) from None
    response.defined = True


def _set_error(response: DecideResponse, error: CallError, snapshot: Snapshot) -> None:
    response.revision = snapshot.revision
    response.decision_id = error.decision_id
    response.error.CopyFrom(error.as_message())  # which clears any part of a result
