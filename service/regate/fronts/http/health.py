"""`/health` says that the process lives, and `/health?bundles` that it should be sent requests."""

from collections.abc import Callable, Mapping
from urllib.parse import parse_qs

from regate.fronts.http.messages import Request, Response, json_response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Shutdown


def health_route(shutdown: Shutdown, plugins: Callable[[], Mapping[str, bool]] = dict) -> Route:
    """`plugins` says whether each is ready."""

    def health(request: Request) -> Response:
        flags = parse_qs(request.query, keep_blank_values=True)
        asked = {name for name, texts in flags.items() if {"", "true"} & set(map(str.lower, texts))}
        waiting = {name for name, is_ready in plugins().items() if not is_ready}
        if asked & {"bundles", "bundle", "plugins"} and shutdown.begun.is_set():
            return unhealthy("the server is shutting down")
        if asked & {"bundles", "bundle"} and waiting & {"bundle", "discovery"}:
            return unhealthy("one or more bundles are not activated")
        if "plugins" in asked and waiting - set(flags.get("exclude-plugin", ())):
            return unhealthy("one or more plugins are not up")
        return json_response({})

    return Route("/health", health, methods=("GET", "HEAD"), public=True)


def unhealthy(reason: str) -> Response:
    return json_response({"error": reason}, 500)
