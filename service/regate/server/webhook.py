"""The `regate webhook` process: the Kubernetes routes alone, deciding over gRPC."""

import structlog
import uvloop

from regate.fronts.http import Response, Route
from regate.fronts.http.health import health_route
from regate.fronts.lifecycle import Shutdown
from regate.fronts.webhook.remote import RemoteReviewer
from regate.fronts.webhook.routes import webhook_routes
from regate.fronts.webhook.upstream import Upstream
from regate.server.listening import listen_until_signal, make_http_listener
from regate.server.logs import configure_logging
from regate.server.security import read_security
from regate.server.settings.groups import WebhookSettings
from regate.telemetry.metrics.families import CONTENT_TYPE, render

log = structlog.get_logger()


def run_webhook(settings: WebhookSettings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `StartError`."""
    configure_logging(level=settings.log_level, format=settings.log_format)
    uvloop.run(_serve(settings))
    log.info("stopped")


async def _serve(settings: WebhookSettings) -> None:
    security, shutdown = read_security(settings, {"http": settings.http}), Shutdown()
    upstream = Upstream(
        settings.upstream,
        tls=settings.upstream_tls,
        authority=settings.upstream_ca_cert,
        chain=settings.upstream_cert,
        key=settings.upstream_key,
        token=settings.upstream_token_file,
    )
    reviewer = RemoteReviewer(upstream, fail_open=settings.fail_open, max_depth=settings.max_depth)
    scrape = Route(
        "/metrics",
        lambda _: Response(render(reviewer.metrics()), 200, CONTENT_TYPE),
        methods=("GET", "HEAD"),
    )
    # It stays ready while the service is down: that is when its own answer is needed.
    routes = [*webhook_routes(reviewer), scrape, health_route(shutdown)]
    try:
        listener = make_http_listener(settings, routes, security)
        await listen_until_signal([listener], shutdown, settings)
    finally:
        await upstream.close()
