"""The configuration file: a key for each setting, and OPA's sections beside them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from regate.bundles.keys import Key
from regate.net.services import Service
from regate.server.settings.config_tree import ConfigError, Entry, reading
from regate.server.settings.fields import Setting
from regate.server.settings.opa_sections import (
    NamedBundle,
    read_bundles,
    read_decision_logs,
    read_keys,
    read_services,
)

_SECTIONS = ("services", "keys", "bundles", "decision_logs", "labels")
_RENAMED = {
    "persistence_directory": "bundle_cache_dir",
    "nd_builtin_cache": "decision_log_builtins",
}
_OTHER_SECTIONS = (
    *("bundle", "caching", "default_authorization_decision", "discovery"),
    *("distributed_tracing", "metrics_export", "plugins"),
    *("server", "status", "storage"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    # By setting, as they would be typed. They yield to flags and variables.
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    bundles: tuple[NamedBundle, ...] = field(default=(), repr=False)
    keys: Mapping[str, Key] = field(default_factory=dict)
    log_service: Service | None = None


def read_config(file: str, settings: Mapping[str, Setting]) -> Config:
    """Raises `ConfigError`, with the faults in the file."""
    values: dict[str, Any] = {}
    bundles: tuple[NamedBundle, ...] = ()
    log_service = None
    with reading(file) as top:
        fields = top.fields([*settings, *_SECTIONS, *_RENAMED], _OTHER_SECTIONS)
        services = read_services(fields["services"]) if "services" in fields else {}
        keys = read_keys(fields["keys"]) if "keys" in fields else {}
        entries = {name: fields[key] for key, name in _RENAMED.items() if key in fields}
        if (section := fields.get("decision_logs")) and not section.is_null:
            with suppress(ConfigError):
                renamed, derived, log_service = read_decision_logs(section, services)
                entries |= renamed
                values |= derived
        for name in fields.keys() & settings.keys():
            if name in entries or name in values:
                fields[name].fault("is also set by one of OPA's keys")
            entries[name] = fields[name]
        for name, entry in entries.items():
            with suppress(ConfigError):
                values[name] = _value(entry, settings[name])
        if section := fields.get("labels"):
            labels = [f"{name}={each.text()}" for name, each in section.children().items()]
            values["decision_log_label"] = [*labels, *values.get("decision_log_label", ())]
        if (section := fields.get("bundles")) and (section.is_mapping or section.is_null):
            bundles = read_bundles(section, services, keys)
        elif section:
            values["bundles"] = [each.text() for each in section.items()]
    usable = {name: key for name, key in keys.items() if key}
    return Config(values=values, bundles=bundles, keys=usable, log_service=log_service)


def _value(entry: Entry, setting: Setting) -> bool | str | list[str]:
    def checked(text: str) -> str:
        setting.parse(text)
        return text

    if isinstance(setting.default, bool):
        return entry.boolean()
    if setting.repeated:
        if not entry.items():  # `allow_host: []` reads as no host, and would mean any
            raise entry.fault("an empty list is ambiguous: name a value, or leave the key out")
        return [each.parse(checked) for each in entry.items()]
    return entry.parse(checked)
