"""The `regate webhook` process: the Kubernetes routes alone, deciding over gRPC."""

import structlog
import uvloop

from regate.fronts.http.health import health_route
from regate.fronts.http.metrics import metrics_route
from regate.fronts.lifecycle import Shutdown
from regate.fronts.webhook.remote import RemoteReviewer
from regate.fronts.webhook.routes import webhook_routes
from regate.fronts.webhook.upstream import Upstream
from regate.server.listening import HttpPorts, listen_until_signal
from regate.server.logs import configure_logging_from
from regate.server.security import read_security, warn_of_open_ports
from regate.server.settings.groups import WebhookSettings
from regate.telemetry.metrics import Metrics

log = structlog.get_logger()


def run_webhook(settings: WebhookSettings) -> None:
    """Serve until SIGTERM or SIGINT. Raises `StartError`."""
    configure_logging_from(settings)
    uvloop.run(_serve(settings))
    log.info("stopped")


async def _serve(settings: WebhookSettings) -> None:
    security, shutdown = read_security(settings), Shutdown()
    warn_of_open_ports(settings, [("http", settings.http)])
    ports = HttpPorts(settings, security)
    upstream = Upstream(
        settings.upstream,
        tls=settings.upstream_tls,
        authority=settings.upstream_ca_cert,
        chain=settings.upstream_cert,
        key=settings.upstream_key,
        token=settings.upstream_token_file,
    )
    reviewer = RemoteReviewer(upstream, fail_open=settings.fail_open, max_depth=settings.max_depth)

    async def scrape() -> Metrics:
        return reviewer.metrics() | ports.monitor.metrics()

    # It stays ready while the service is down: that is when its own answer is needed.
    routes = [*webhook_routes(reviewer), metrics_route(scrape), health_route(shutdown)]
    try:
        ports.route(listener := ports.listener("http", settings.http), routes)
        await listen_until_signal([listener], shutdown, settings)
    finally:
        await upstream.close()
