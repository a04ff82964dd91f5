"""The settings of a `LivePolicy`: keyword arguments, which are keys of a configuration."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from regate.bundles.layout import is_url
from regate.bundles.loader import local_path, split_place
from regate.server.settings import groups
from regate.server.settings.config import read_config
from regate.server.settings.documents import ConfigError, document_of, merged, read_document
from regate.server.settings.fields import settings_of
from regate.server.settings.groups import SETTINGS, Settings

_ORIGIN = "LivePolicy"
_GROUPS = (
    groups.PolicySettings,
    groups.DownloadSettings,
    groups.SignatureSettings,
    groups.DecisionLogSettings,
)
# No port tells an application that its policy is not there yet, so it always waits for it.
_EMBEDDED = {name for group in _GROUPS for name in settings_of(group)} - {
    "wait_for_bundles",
    "decision_log_header",
} | {
    "decision_timeout",
    "http_send_cache_size",
    "max_bundle_size",
    "max_depth",
    "max_items",
    "shutdown_grace",
    "status_console",
    "status_metrics",
    "status_url",
}
_OF_SERVERS = frozenset(SETTINGS.keys() - _EMBEDDED)


def embedded_settings(
    bundles: Sequence[str], file: str | None, keywords: Mapping[str, Any]
) -> Settings:
    """Raises `ConfigError`. A file may be a server's too, so its other keys are only warned of."""
    if refused := sorted(keywords.keys() & _OF_SERVERS):
        raise ConfigError(f"{_ORIGIN}: {refused[0]}: only a server has this setting")
    given = document_of(_ORIGIN, {key: _plain(key, each) for key, each in keywords.items()})
    document = read_document(file)
    config = read_config(
        merged(document, given) if type(document.value) is dict else document, SETTINGS
    )
    defaults: dict[str, Any] = {
        name: each.value_of(each.default) for name, each in SETTINGS.items()
    }
    settings = Settings(
        **defaults,
        bundles=tuple(map(_anchored, bundles or config.values.get("bundles", ()))),
        given=_OF_SERVERS,
    ).with_config(config)
    if not (settings.bundles or settings.load or config.bundles or config.discovery):
        raise ConfigError(f"{_ORIGIN}: give a bundle, or name one in `config`")
    # The log is opened again after a fork.
    log, load = settings.decision_log, map(split_place, settings.load)
    anchored: dict[str, Any] = {
        "load": tuple(
            f"{'.'.join(place)}:{_anchored(path)}".removeprefix(":") for place, path in load
        ),
        "decision_log": os.path.abspath(log) if log and log != "-" else log,
    }
    given_now = _OF_SERVERS | {name for name, each in anchored.items() if each}
    return replace(settings, **anchored, given=given_now)


def ignored(settings: Settings) -> Iterator[str]:
    """What a server would act on."""
    config = settings.config
    for name in sorted(config.values.keys() & _OF_SERVERS):
        yield f"the setting {name} has no effect: only a server has it"
    if config.has_gateway_plugin:
        yield "the section plugins has no effect: only a server has it"
    for name in sorted({*_EMBEDDED, "bundles", "config"} - config.values.keys()):
        if (variable := f"REGATE_{name.upper()}") in os.environ:
            yield f"the variable {variable} has no effect: {_ORIGIN} takes only arguments"


def with_keywords(message: str) -> str:
    """A server's message, with each flag in it spelled as the keyword."""

    def keyword(flag: re.Match[str]) -> str:
        return name if (name := flag[1].replace("-", "_")) in {*SETTINGS, "config"} else flag[0]

    return re.sub(r"(?<!\S)--([a-z-]+)", keyword, message)


def _anchored(bundle: str) -> str:
    """An application may change its working folder, and must not get another policy for it."""
    if not bundle:
        raise ConfigError(f"{_ORIGIN}: the path of a bundle is empty")
    return bundle if is_url(bundle) else os.path.join(os.getcwd(), local_path(bundle))


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Mapping):
        return {str(name): _plain(f"{key}.{name}", each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(key, each) for each in value]
    if value is None or isinstance(value, bool | int | float):
        return value
    kind = type(value).__name__
    raise ConfigError(f"{_ORIGIN}: {key}: expected text, a number, a path or a list, not {kind}")
