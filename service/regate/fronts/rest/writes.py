"""Changing data and policies: `PUT`, `PATCH` and `DELETE`."""

from collections.abc import Awaitable, Callable
from functools import partial

from regate.compat.json_pointer import storage_keys, unescape_key
from regate.compat.url import BAD_ESCAPE
from regate.decisions.limits import Limits
from regate.fronts.errors import INVALID_PARAMETER, NOT_FOUND, UNAUTHORIZED
from regate.fronts.http.messages import (
    Request,
    Response,
    bad_request,
    error_response,
    json_response,
)
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.policies import PREFIX, policy_id
from regate.fronts.rest.requests import (
    body_size,
    in_lower_case,
    read_body,
    require_plain_path,
    segments,
)
from regate.fronts.rest.responses import refused_rego
from regate.rego.errors import RegoError
from regate.rego.values import UNDEFINED, Value
from regate.store.writes import (
    DataPatch,
    DeletePolicy,
    PatchData,
    PutData,
    PutPolicy,
    Refusal,
    Write,
    WriteError,
)

Writer = Callable[[Write], Awaitable[None]]

_ERRORS = {
    Refusal.INVALID: (400, INVALID_PARAMETER),
    Refusal.NOT_FOUND: (404, NOT_FOUND),
    Refusal.CONFLICT: (404, "resource_conflict"),
    Refusal.FORBIDDEN: (403, UNAUTHORIZED),
}


def write_routes(backend: Backend, writer: Writer, refusal: str | None) -> list[Route]:
    """With a `refusal`, that is the answer to every change."""

    async def change(request: Request) -> Response:
        if refusal:
            return error_response(403, UNAUTHORIZED, refusal)
        require_plain_path(request)
        is_policy = request.path.startswith(PREFIX)
        read = partial(
            _policy_write if is_policy else partial(_data_write, backend.limits), request
        )
        try:
            await writer(await backend.decider.scheduler.decode(read, body_size(request)))
        except WriteError as error:
            if error.refusal is Refusal.ALREADY_THERE:
                return Response(status=304, content_type=None)
            return error_response(*_ERRORS[error.refusal], error.message)
        except RegoError as error:
            if is_policy:
                code = "invalid_operation" if request.method == "DELETE" else INVALID_PARAMETER
                return refused_rego("compiling module(s)", error, code)
            raise bad_request(error.summary()) from None
        return json_response({}) if is_policy else Response(status=204, content_type=None)

    return [
        Route("/v1/data", change, methods=("PUT", "PATCH", "DELETE"), subtree=True),
        Route(PREFIX, change, methods=("PUT", "DELETE"), subtree=True),
    ]


def _data_write(limits: Limits, request: Request) -> Write:
    path = segments(request.path, "/v1/data")
    if request.method == "DELETE":
        return PatchData((DataPatch("remove", path),))
    body = read_body(request, limits)
    if body is UNDEFINED:
        raise bad_request("the request has no body")
    if request.method == "PUT":
        return PutData(path, body, only_if_absent=request.header("if-none-match") == "*")
    if type(body) is not list:
        raise bad_request("a patch must be an array of operations")
    return PatchData(tuple(_data_patch(path, operation) for operation in body))


def _data_patch(root: tuple[str, ...], operation: Value) -> DataPatch:
    fields = in_lower_case(operation) if type(operation) is dict else {}
    op, pointer = fields.get("op"), fields.get("path", "")
    if op not in ("add", "remove", "replace"):
        raise bad_request(f"bad patch operation: {op}")
    if type(pointer) is not str:
        raise bad_request("the path of a patch operation must be a string")
    if BAD_ESCAPE.search(pointer):
        raise bad_request(f"bad patch path: {pointer}")
    return DataPatch(op, (*map(unescape_key, root), *storage_keys(pointer)), fields.get("value"))


def _policy_write(request: Request) -> Write:
    if not (id := policy_id(request)):
        raise bad_request("a policy needs an id, as in /v1/policies/example")
    if request.method == "DELETE":
        return DeletePolicy(id)
    try:
        return PutPolicy(id, request.body.decode())
    except UnicodeDecodeError as error:
        raise bad_request(f"the policy is not UTF-8: {error}") from None
