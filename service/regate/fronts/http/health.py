"""`/health` says that the process lives, and `/health?bundles` that it should be sent requests."""

from collections.abc import Callable, Sequence
from typing import TypeAlias
from urllib.parse import parse_qs

from regate.fronts.http.messages import Request, Response, json_response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Shutdown

# Says why the server is not ready, or None. It must be quick.
ReadinessCheck: TypeAlias = Callable[[], str | None]

_ASKING_FOR_READINESS = ("bundles", "bundle", "plugins")


def health_route(checks: Sequence[ReadinessCheck], shutdown: Shutdown) -> Route:
    def health(request: Request) -> Response:
        flags = parse_qs(request.query, keep_blank_values=True)
        values = (text.lower() for name in _ASKING_FOR_READINESS for text in flags.get(name, ()))
        if any(text in ("", "true") for text in values):
            if shutdown.begun.is_set():
                return json_response({"error": "the server is shutting down"}, 500)
            if reasons := [reason for check in checks if (reason := check())]:
                return json_response({"error": "; ".join(reasons)}, 500)
        return json_response({})

    return Route("/health", health, methods=("GET", "HEAD"), public=True)
