"""Refuses a request whose client has not shown who it is."""

from dataclasses import replace

from regate.fronts.errors import UNAUTHORIZED
from regate.fronts.http.messages import Request, Response, error_response
from regate.fronts.http.router import Guard
from regate.fronts.tokens import BearerTokens

_NO_CERTIFICATE = error_response(401, UNAUTHORIZED, "a client certificate is required")
_NO_TOKEN = replace(
    error_response(401, UNAUTHORIZED, "a valid bearer token is required"),
    headers=[("WWW-Authenticate", "Bearer")],
)


def make_guard(tokens: BearerTokens | None, *, needs_certificate: bool) -> Guard | None:
    def guard(request: Request) -> Response | None:
        if needs_certificate and not request.certificate:
            return _NO_CERTIFICATE
        if tokens and not tokens.accept(request.header("authorization")):
            return _NO_TOKEN
        return None

    return guard if tokens or needs_certificate else None
