"""`Decide`, `DecideBatch` and `DecideStream`."""

import asyncio
from time import monotonic

from grpc import StatusCode
from grpc.aio import EOF

from regate.decisions.decision import Decision
from regate.decisions.evaluator import INLINE_SECONDS
from regate.decisions.snapshot import Snapshot
from regate.fronts.grpc.errors import Call, CallError, invalid_request, past_limit, wire_text
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.grpc.values import UnfitValueError, fill_value, from_value
from regate.fronts.lifecycle import Backend
from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json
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


def decide_methods(backend: Backend, *, allow_explain: bool) -> Methods:
    service = _Decide(backend, allow_explain)
    return {
        "regate.v1.PolicyService/Decide": service.single,
        "regate.v1.PolicyService/DecideBatch": service.batch,
        "regate.v1.PolicyService/DecideStream": service.stream,
    }


class _Decide:
    def __init__(self, backend: Backend, allow_explain: bool) -> None:
        self._allow_explain = allow_explain
        self._decider = backend.decider
        self._live = backend.decider.live
        self._limits = backend.limits
        self._shutdown = backend.shutdown

    async def single(self, wire: bytes, call: Call) -> DecideResponse:
        request, response = parse(DecideRequest, wire), DecideResponse()
        await self._answer(request, response, self._live.snapshot, call.time_remaining())
        return response

    async def stream(self, _requests: object, call: Call) -> None:
        while (wire := await self._shutdown.idle(call.read())) is not EOF:
            await call.write(await self._answer_item(wire, call))

    async def _answer_item(self, wire: bytes, call: Call) -> DecideResponse:
        """Apart from the stream's loop, so that an idle stream keeps no old snapshot alive."""
        snapshot, response = self._live.snapshot, DecideResponse()
        try:
            await self._answer(
                parse(DecideRequest, wire), response, snapshot, call.time_remaining()
            )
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
        timeout, turn_ends = call.time_remaining(), monotonic() + _TURN_SECONDS
        for request in requests:
            response = add()
            try:
                await self._answer(request, response, snapshot, timeout)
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
                timeout, turn_ends = call.time_remaining(), monotonic() + _TURN_SECONDS
        return answers

    async def _answer(
        self,
        request: DecideRequest,
        response: DecideResponse,
        snapshot: Snapshot,
        timeout: float | None,
    ) -> None:
        """Fill in the response, or raise `CallError`."""
        response.revision = snapshot.revision
        if not (path := request.path):
            raise invalid_request("path is required, such as authz/allow")
        as_json = request.HasField("input_json")
        input = self._json_input(request) if as_json else await self._value_input(request)
        if request.explain:
            decision = await self._explain(path, input, response, snapshot, timeout)
        else:
            decision = await self._decider.decide(path, input, timeout=timeout, snapshot=snapshot)
        if decision.error:
            raise CallError.of(decision.error, decision.id)
        response.decision_id = decision.id
        if decision.result is UNDEFINED:
            return
        if as_json:
            response.result_json = encode_json(decision.result).decode()
        elif decision.seconds > INLINE_SECONDS and type(decision.result) in (dict, list):
            # Only a slow decision can have a large result.
            await asyncio.to_thread(_set_result, response, decision)
        else:
            _set_result(response, decision)
        response.defined = True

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

    async def _value_input(self, request: DecideRequest) -> Value:
        if not request.HasField("input"):
            return UNDEFINED
        try:
            if request.ByteSize() > _INLINE_VALUE_BYTES:
                return await asyncio.to_thread(from_value, request.input, self._limits.depth)
            return from_value(request.input, self._limits.depth)
        except UnfitValueError as error:
            raise invalid_request(f"input {error}") from None


def _set_result(response: DecideResponse, decision: Decision) -> None:
    try:
        fill_value(response.result, decision.result)
    except UnfitValueError as error:
        message = f"the result {error}"
        raise CallError(StatusCode.OUT_OF_RANGE, "unfit_result", message, decision.id) from None


def _set_error(response: DecideResponse, error: CallError, snapshot: Snapshot) -> None:
    response.revision = snapshot.revision
    response.decision_id = error.decision_id
    response.error.CopyFrom(error.as_message())  # which clears any part of a result
