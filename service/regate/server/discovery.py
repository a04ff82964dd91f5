"""OPA's discovery: a bundle whose decision is the rest of the configuration."""

from collections.abc import Callable
from dataclasses import replace

from regate.fronts.errors import StartError
from regate.fronts.gateway.protobufs import Descriptors
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.server.settings.config import discovered_config
from regate.server.settings.documents import ConfigError
from regate.server.settings.groups import SETTINGS, Settings
from regate.server.settings.opa.bundles import Discovery
from regate.server.sources import source_of
from regate.store.reloader import Reloader
from regate.store.snapshot import Snapshot, SnapshotBuilder

DISCOVERY_ERROR = "discovery_error"

_OPTIONS = Options(timeout=60)


def discovery_reloader(
    boot: Settings,
    discovery: Discovery,
    builder: SnapshotBuilder,
    apply: Callable[[Settings], object],
    on_news: Callable[[], object],
) -> Reloader:
    """A bundle that gives no usable configuration is rejected, so the last good one stays."""
    found = boot

    def check(snapshot: Snapshot) -> None:
        nonlocal found
        if snapshot.bundles:
            found = _settings_from(
                boot, snapshot.policy.evaluate(discovery.decision, options=_OPTIONS)
            )

    source = source_of(boot, discovery.bundle)
    source.name = "discovery"
    return Reloader(
        [source],
        replace(builder, authorization_decision=None),
        checks=[check],
        on_live=[lambda _: apply(found)],
        on_news=on_news,
        needs_all=boot.waits_for_bundles,
        has_secrets=True,
        role="discovery",
    )


def _settings_from(boot: Settings, document: object) -> Settings:
    try:
        config = discovered_config(boot.config, "the discovery bundle", document, SETTINGS)
        settings = boot.with_config(config)
        for bundle in config.bundles:
            source_of(settings, bundle)
        if settings.gateway_proto_descriptor:
            Descriptors(settings.gateway_proto_descriptor)
    except (ConfigError, StartError) as error:
        raise RegoError(DISCOVERY_ERROR, str(error)) from None
    return settings
