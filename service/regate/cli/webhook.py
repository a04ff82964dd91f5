"""`regate webhook`."""

from typing import Any

import click

from regate.cli.settings import options_of
from regate.fronts.errors import StartError
from regate.server.settings.fields import settings_of
from regate.server.settings.groups import WebhookSettings


@click.command(params=options_of(settings_of(WebhookSettings)))
def webhook(**values: Any) -> None:
    """Serve the Kubernetes routes alone, deciding over gRPC."""
    if values["upstream"] is None:
        raise click.UsageError("name the gRPC port of `regate serve` with --upstream HOST:PORT")
    from regate.server.webhook import run_webhook  # gRPC is slow to import

    try:
        run_webhook(WebhookSettings(**values))
    except StartError as error:
        raise click.ClickException(str(error)) from None
