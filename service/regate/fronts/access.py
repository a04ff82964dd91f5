"""Authorization by policy: OPA's `system.authz` says who may make each call to the server."""

import re
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qs, unquote

import structlog

from regate.compat.url import BAD_ESCAPE
from regate.decisions.decision import Decision
from regate.decisions.work import Work
from regate.fronts.errors import UNAUTHORIZED
from regate.fronts.http.messages import Request, Response, bad_request, error_response
from regate.fronts.http.router import Answer, Handler
from regate.fronts.identities import certificate_input
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import body_size, read_body
from regate.rego.errors import INTERNAL_ERROR
from regate.rego.values import UNDEFINED, Object, Value

_BEARER = re.compile(r"Bearer\s+(\S+)", re.ASCII)
_DENIED = "request rejected by administrative policy"

log = structlog.get_logger()


class Denial(NamedTuple):
    status: int  # 401, or 500 if the policy gave no verdict
    code: str
    message: str


Verdict: TypeAlias = Denial | Coroutine[Any, Any, Denial | None] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessPolicy:
    backend: Backend
    decision: str
    authentication: str  # off, token or tls

    def authorize(self, request: Request, handler: Handler) -> Answer:
        has_document = request.method == "POST" and _has_input(request.path)
        question = _Question(self, lambda: self._http_input(request, has_document))
        question.size = body_size(request) if has_document else 0
        verdict = self.backend.decider.submit(question)
        if isinstance(verdict, Coroutine):
            return _answer_later(verdict, request, handler)
        return error_response(*verdict) if verdict else handler(request)

    def judge_call(
        self, method: str, metadata: Iterable[tuple[str, str]], certificate: bytes | None
    ) -> Verdict:
        """A gRPC call, as the POST to `/package.Service/Method` that it is."""
        input = self._input("POST", method, metadata, certificate)
        return self.backend.decider.submit(_Question(self, lambda: input))

    def _http_input(self, request: Request, has_document: bool) -> Object:
        headers = (
            (name.decode(), value.strip(b" \t").decode(errors="replace"))
            for name, value in request.raw_headers
        )
        # OPA unescapes twice. No spelling of a path may pass for one that the policy lets by.
        if "%" in (path := unquote(request.path)) and BAD_ESCAPE.search(path):
            raise bad_request("the path has an invalid escape")
        input = self._input(request.method, path, headers, request.certificate)
        if request.query:
            input["params"] = parse_qs(request.query, keep_blank_values=True)
        if has_document and (body := read_body(request, self.backend.limits)) is not UNDEFINED:
            input["body"] = request.document = body
        return input

    def _input(
        self, method: str, path: str, pairs: Iterable[tuple[str, str]], certificate: bytes | None
    ) -> Object:
        headers: dict[str, list[str]] = {}
        for name, value in pairs:
            headers.setdefault("-".join(map(str.capitalize, name.split("-"))), []).append(value)
        headers.pop("Host", None)
        keys = path[1:].split("/")
        input: Object = {"method": method, "params": {}, "headers": headers}
        input["path"] = list(map(unquote, keys)) if "%" in path else keys
        if self.authentication == "tls" and certificate:
            input |= certificate_input(certificate)
        elif self.authentication == "token" and (
            found := _BEARER.fullmatch(headers.get("Authorization", [""])[0])
        ):
            input["identity"] = found[1]
        return input


def _has_input(path: str) -> bool:
    return path == "/" or f"{path}/".startswith(("/v0/data/", "/v1/data/"))


async def _answer_later(
    verdict: Coroutine[Any, Any, Denial | None], request: Request, handler: Handler
) -> Response:
    if denial := await verdict:
        return error_response(*denial)
    answer = handler(request)
    return answer if isinstance(answer, Response) else await answer


class _Question(Work[Denial | None]):
    is_observed = False  # its input holds the caller's token

    def __init__(self, policy: AccessPolicy, read: Callable[[], Value]) -> None:
        self.path, self._read = policy.decision, read

    def read(self) -> Value:
        return self._read()

    def answer(self, decision: Decision) -> Denial | None:
        result = decision.result
        if result is True or (type(result) is dict and result.get("allowed") is True):
            return None
        if error := decision.error:
            # Its text can quote a token, and the caller is nobody known.
            log.error("the authorization policy failed", code=error.code, at=str(error.location))
            return Denial(500, INTERNAL_ERROR, f"authorization policy failed: {error.code}")
        if result is UNDEFINED:
            return Denial(500, INTERNAL_ERROR, "authorization policy missing or undefined")
        if type(result) is dict and "allowed" not in result:
            return Denial(500, INTERNAL_ERROR, "document missing or undefined")
        reason = result.get("reason") if type(result) is dict else None
        return Denial(401, UNAUTHORIZED, reason if type(reason) is str else _DENIED)
