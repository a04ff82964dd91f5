"""Asks a server about a request as each gateway would, with no gateway running."""

from typing import NamedTuple

from regate.v1.envoy.auth_pb2 import CheckRequest
from regate.v1.envoy.auth_pb2_grpc import AuthorizationStub
from tests.support.gateways import port_of, send
from tests.support.server import PATIENCE

PREFIXES = {"nginx": "x-original", "traefik": "x-forwarded"}


class Answer(NamedTuple):
    allowed: bool  # as the gateway would read it
    status: int
    headers: list[tuple[str, str]]
    body: str


def check(server, **http):
    request = CheckRequest(attributes={"request": {"http": http}})
    return AuthorizationStub(server.channel).Check(request, timeout=PATIENCE)


def ask(server, gateway, target="/", headers=None, body=None):
    headers = headers or {}
    if gateway == "envoy":
        response = check(server, method="GET", path=target, headers=headers, raw_body=body)
        allowed, denial = response.status.code == 0, response.denied_response
        options = response.ok_response.headers if allowed else denial.headers
        pairs = [(option.header.key, option.header.value) for option in options]
        return Answer(allowed, 200 if allowed else denial.status.code, pairs, denial.body)
    own = {f"{PREFIXES[gateway]}-method": "GET", f"{PREFIXES[gateway]}-uri": target.encode()}
    route = f"/v1/authorize/{gateway}"
    reply = send(port_of(server.http_address), "GET", route, headers | own, body)
    pairs = [(name.lower(), value) for name, value in reply.headers.items()]
    status = int(reply.headers.get("x-regate-status", reply.status))
    return Answer(200 <= reply.status < 300, status, pairs, reply.body)
