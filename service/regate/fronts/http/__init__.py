"""The HTTP port.

    async def greet(request: Request) -> Response:
        return json_response({"hello": request.header("x-name")})

    Route("/v1/greeting", greet, methods=("GET",))

A handler gives a `Response`, or a coroutine that will. It may raise `HttpError`; anything else
becomes a 500. A coroutine costs a task, so a hot route is a plain function that returns what
`Decider.submit` gives.
"""

from regate.fronts.http.messages import HttpError, Request, Response, error_response, json_response
from regate.fronts.http.router import Handler, Route

__all__ = [
    "Handler",
    "HttpError",
    "Request",
    "Response",
    "Route",
    "error_response",
    "json_response",
]
