"""Every setting of `regate serve`: its own, and those of its features."""

from collections.abc import Mapping
from typing import Any

from regate.server.config import Config
from regate.server.features import FEATURES
from regate.server.options import fill, settings_of
from regate.server.settings import Settings

SETTINGS = settings_of(Settings, *FEATURES)


def make_settings(values: Mapping[str, Any]) -> Settings:
    """From the parsed value of each of `SETTINGS`, `bundles`, and perhaps `config`."""
    features = [fill(feature, values) for feature in FEATURES]
    config = values.get("config") or Config()
    # The file's credentials are not for another collector that a flag names.
    is_files_collector = values["decision_log_url"] == config.values.get("decision_log_url")
    return fill(
        Settings,
        values,
        bundles=values["bundles"],
        features=features,
        config=config,
        log_service=config.log_service if is_files_collector else None,
    )
