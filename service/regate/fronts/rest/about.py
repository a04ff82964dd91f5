"""What the server says of itself: `GET /`, `/v1/config` and `/v1/status`."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

from regate.fronts.http.messages import Request, Response, error_response
from regate.fronts.http.router import Route
from regate.fronts.rest.requests import parameters
from regate.fronts.rest.responses import answer
from regate.net import OPA_VERSION
from regate.rego.errors import INTERNAL_ERROR
from regate.rego.values import Object

_PAGE = """<!doctype html>
<html lang="en">
<title>Regate</title>
<h1>Regate {own}</h1>
<p>A policy server with the API of the Open Policy Agent.</p>
<p>Version: {opa}</p>
</html>
"""


def about_routes(config: Object, report: Callable[[], Awaitable[Object]] | None) -> list[Route]:
    def index(_request: Request) -> Response:
        page = _PAGE.format(own=version("regate"), opa=OPA_VERSION)
        return Response(page.encode(), 200, "text/html; charset=utf-8")

    def configuration(request: Request) -> Response:
        return answer({"result": config}, parameters(request))

    async def status(request: Request) -> Response:
        if not report:
            return error_response(500, INTERNAL_ERROR, "status plugin not enabled")
        return answer({"result": await report()}, parameters(request))

    return [
        Route("/", index, methods=("GET",), label="index"),
        Route("/v1/config", configuration, methods=("GET",)),
        Route("/v1/status", status, methods=("GET",)),
    ]
