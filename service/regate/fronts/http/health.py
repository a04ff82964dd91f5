"""`/health` says that the process lives, and `/health?bundles` that it should be sent requests."""

from urllib.parse import parse_qs

from regate.fronts.http.messages import Request, Response, json_response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Shutdown

_ASKING_FOR_READINESS = ("bundles", "bundle", "plugins")


def health_route(shutdown: Shutdown) -> Route:
    def health(request: Request) -> Response:
        flags = parse_qs(request.query, keep_blank_values=True)
        values = (text.lower() for name in _ASKING_FOR_READINESS for text in flags.get(name, ()))
        if any(text in ("", "true") for text in values) and shutdown.begun.is_set():
            return json_response({"error": "the server is shutting down"}, 500)
        return json_response({})

    return Route("/health", health, methods=("GET", "HEAD"), public=True)
