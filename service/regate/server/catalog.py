"""Every setting of `regate serve`: its own, and those of its features."""

from collections.abc import Mapping
from typing import Any

from regate.server.features import FEATURES
from regate.server.options import fill, settings_of
from regate.server.settings import Settings

SETTINGS = settings_of(Settings, *FEATURES)


def make_settings(values: Mapping[str, Any]) -> Settings:
    """From the parsed value of each of `SETTINGS`, and `bundles`."""
    features = [fill(feature, values) for feature in FEATURES]
    return fill(Settings, values, bundles=values["bundles"], features=features)
