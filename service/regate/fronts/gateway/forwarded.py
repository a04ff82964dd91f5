"""nginx's `auth_request` and Traefik's `forwardAuth`: a request described in another's headers.

Each gateway overwrites its own headers, and passes on whatever else the client sent, the other's
headers included. So each has a route, which reads only that gateway's.
"""

from base64 import b64encode
from collections.abc import Callable
from time import time_ns
from typing import Any, NamedTuple

import structlog

from regate.fronts.gateway.authorizer import Authorizer, CheckWork
from regate.fronts.gateway.errors import RefusedError
from regate.fronts.gateway.inputs import Check
from regate.fronts.gateway.targets import parse_parameters
from regate.fronts.gateway.verdicts import FORBIDDEN, Verdict
from regate.fronts.http import Request, Response, Route
from regate.fronts.http.messages import TEXT
from regate.fronts.http.router import Answer
from regate.rego.values import bytes_string

_ENVOY_ONLY = (
    "request_headers_to_remove",
    "response_headers_to_add",
    "query_parameters_to_set",
    "query_parameters_to_remove",
)

log = structlog.get_logger()


class _Origin(NamedTuple):
    """What only the gateway knows about a request. The last three may be empty."""

    method: str
    target: str
    host: str
    scheme: str
    client: str


def forwarded_routes(authorizer: Authorizer) -> list[Route]:
    # nginx turns any other denial into a 500, and both gateways read a 2xx as an allow.
    nginx = _Forwarded(authorizer, "nginx", _nginx_origin, lambda status: status in (401, 403))
    traefik = _Forwarded(authorizer, "traefik", _traefik_origin, lambda status: status >= 300)
    return [Route(f"/v1/authorize/{each.name}", each.answer) for each in (nginx, traefik)]


def _nginx_origin(request: Request, headers: dict[str, list[str]]) -> _Origin:
    # nginx passes on a client's header unless told to replace it. So what is optional comes in the
    # query, where forgetting it cannot hand the choice to the client.
    query = parse_parameters(request.query)
    return _Origin(
        _take(headers, "x-original-method", required=True),
        _take(headers, "x-original-uri", required=True),
        _take(headers, "host"),
        query.get("scheme", [""])[0],
        query.get("client", [""])[0],
    )


def _traefik_origin(_request: Request, headers: dict[str, list[str]]) -> _Origin:
    return _Origin(
        _take(headers, "x-forwarded-method", required=True),
        _take(headers, "x-forwarded-uri", required=True),
        _take(headers, "x-forwarded-host"),
        headers.get("x-forwarded-proto", [""])[-1],
        headers.get("x-forwarded-for", [""])[-1].rpartition(",")[2].strip(),
    )


def _take(headers: dict[str, list[str]], name: str, *, required: bool = False) -> str:
    value, *others = headers.pop(name, [""])
    if others:
        raise RefusedError(f"the header {name} is repeated")
    if required and not value:
        raise RefusedError(f"the header {name} is missing; the gateway must set it")
    return value


class _Forwarded:
    def __init__(
        self,
        authorizer: Authorizer,
        name: str,
        origin_of: Callable[[Request, dict[str, list[str]]], _Origin],
        denies: Callable[[int], bool],
    ) -> None:
        self.name = name
        self.authorizer = authorizer
        self._origin_of = origin_of
        self._denies = denies
        self._unreported: tuple[str, ...] = _ENVOY_ONLY

    def answer(self, request: Request) -> Answer:
        return self.authorizer.decider.submit(_ForwardedCheck(self, request))

    def read_check(self, request: Request) -> Check:
        """The attributes that Envoy would have sent, as far as they are known."""
        values: dict[str, list[str]] = {}
        for name, value in request.raw_headers:
            values.setdefault(name.decode().lower(), []).append(bytes_string(value.strip(b" \t")))
        origin = self._origin_of(request, values)
        values.pop("host", None)
        values.pop("connection", None)
        # Here it can only be the client's, who could use it to keep a body from being parsed.
        values.pop("x-envoy-auth-partial-body", None)
        headers = {name: ",".join(texts) for name, texts in values.items()}
        http: dict[str, Any] = {"headers": headers}
        http["method"] = headers[":method"] = origin.method
        http["path"] = headers[":path"] = origin.target
        if origin.host:
            http["host"] = headers[":authority"] = origin.host
        if origin.scheme:
            http["scheme"] = headers[":scheme"] = origin.scheme
        if request.body:
            http["size"] = len(request.body)
            try:
                http["body"] = request.body.decode()
            except UnicodeError:
                http["rawBody"] = b64encode(request.body).decode()
        seconds, nanos = divmod(time_ns(), 10**9)
        attributes: dict[str, Any] = {
            "request": {"http": http, "time": {"nanos": nanos, "seconds": seconds}}
        }
        if origin.client:
            attributes["source"] = {"address": {"socketAddress": {"address": origin.client}}}
        return Check(attributes, origin.target, headers, request.body)

    def respond(self, verdict: Verdict) -> Response:
        if any(name[0] == ":" for name, _ in verdict.headers):
            verdict = self.authorizer.fail(
                "only Envoy can set a pseudo-header", verdict.decision_id
            )
        headers = list(verdict.headers)
        if verdict.decision_id:
            headers.append(("X-Regate-Decision-Id", verdict.decision_id))
        if verdict.allowed:
            self._report_unsupported(verdict)
            return Response(b"", 200, None, headers)
        status = verdict.http_status
        if not self._denies(status):
            headers.append(("X-Regate-Status", str(status)))
            status = FORBIDDEN
        has_type = any(name.lower() == "content-type" for name, _ in headers)
        return Response(verdict.body.encode(), status, None if has_type else TEXT, headers)

    def _report_unsupported(self, verdict: Verdict) -> None:
        for field in self._unreported:
            if getattr(verdict, field):
                self._unreported = tuple(each for each in self._unreported if each != field)
                log.warning(
                    "a field of the result is for Envoy only", gateway=self.name, field=field
                )


class _ForwardedCheck(CheckWork[Response]):
    def __init__(self, gateway: _Forwarded, request: Request) -> None:
        super().__init__(gateway.authorizer, len(request.body))
        self._gateway, self._request = gateway, request

    def read_check(self) -> Check:
        return self._gateway.read_check(self._request)

    def respond(self, verdict: Verdict) -> Response:
        return self._gateway.respond(verdict)
