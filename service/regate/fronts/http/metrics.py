"""`/metrics`, for Prometheus."""

from collections.abc import Awaitable, Callable

from regate.fronts.http.messages import Request, Response
from regate.fronts.http.router import Route
from regate.telemetry.metrics.families import CONTENT_TYPE, Metrics, render


def metrics_route(read: Callable[[], Awaitable[Metrics]]) -> Route:
    async def scrape(_request: Request) -> Response:
        return Response(render(await read()), 200, CONTENT_TYPE)

    return Route("/metrics", scrape, methods=("GET", "HEAD"), label="")
