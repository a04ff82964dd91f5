"""A configuration: a key for each setting, and OPA's sections beside them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from regate.bundles.keys import Key
from regate.net.redaction import entries_of, hide_secrets
from regate.net.services import Service
from regate.rego.values import Object, Value
from regate.server.settings.documents import ConfigError, Node, document_of, merged
from regate.server.settings.entries import Entry, Fields, Notes, unknown_key
from regate.server.settings.fields import Setting
from regate.server.settings.opa.bundles import Discovery, NamedBundle, read_bundles, read_discovery
from regate.server.settings.opa.keys import read_keys
from regate.server.settings.opa.sections import SECTIONS
from regate.server.settings.opa.services import Services, read_services

_RENAMED = {
    "persistence_directory": "bundle_cache_dir",
    "nd_builtin_cache": "decision_log_builtins",
    "default_decision": "default_decision",
    "default_authorization_decision": "authorization_decision",
}
_OPA_KEYS = ("services", "keys", "bundle", "bundles", "discovery", "labels", *SECTIONS, *_RENAMED)
_AT_START = ("caching", "discovery", "distributed_tracing", "server", "storage")


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    document: Node = field(default_factory=lambda: Node("", 0, {}))
    # By setting, as they would be typed. They yield to flags and variables.
    values: Mapping[str, Any] = field(default_factory=dict, repr=False)
    services: Mapping[str, Service] = field(default_factory=dict)  # by the setting of their URL
    bundles: tuple[NamedBundle, ...] = field(default=(), repr=False)
    discovery: Discovery | None = field(default=None, repr=False)
    keys: Mapping[str, Key] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def has(self, section: str) -> bool:
        node = (self.document.value or {}).get(section)
        return node is not None and node.value is not None

    @property
    def has_gateway_plugin(self) -> bool:
        return self.has("plugins") and bool(self.document.value["plugins"].value)

    def for_policies(self) -> Object:
        """OPA's sections, less the credentials and the keys, as `opa.runtime()` has them."""
        shown = {
            key: each for key, each in (self.document.plain() or {}).items() if key in _OPA_KEYS
        }
        if type(shown.get("bundles")) is not dict:  # Regate's own list
            shown.pop("bundles", None)
        shown.pop("metrics_export", None)  # it is not read, so its secrets are not known
        for each in entries_of(shown.get("services")):
            each.pop("credentials", None)
        for each in entries_of(shown.get("keys")):
            each.pop("key", None)
            each.pop("private_key", None)
        return shown

    def for_clients(self) -> Object:
        """Also without the secrets that a header or a URL can hold."""
        shown = self.for_policies()
        hide_secrets(shown, lambda _secret, harmless: harmless)
        return shown


def read_config(document: Node, settings: Mapping[str, Setting]) -> Config:
    """Raises `ConfigError`, with all the faults in it."""
    notes, config = Notes(), Config()
    with suppress(ConfigError):
        config = _read(Entry(notes, document).fields([*settings, *_OPA_KEYS]), settings)
    notes.raise_faults()
    return replace(config, document=document, warnings=tuple(notes.warnings))


def discovered_config(
    boot: Config, origin: str, found: Value, settings: Mapping[str, Setting]
) -> Config:
    """What a discovery bundle gave, under the configuration that the server started with.

    It cannot set Regate's own keys, some of which name code to run and files to write.
    """
    if type(found) is not dict:
        raise ConfigError(f"{origin}: the configuration is undefined, or no object")
    usable = {key: each for key, each in found.items() if key in _OPA_KEYS and key not in _AT_START}
    if type(usable.get("bundles", {})) not in (dict, type(None)):
        raise ConfigError(f"{origin}: bundles: expected a mapping of keys to values")
    theirs, ours = _by_name(document_of(origin, usable)), _by_name(boot.document)
    config = read_config(merged(theirs, ours), settings)
    if boot.discovery != config.discovery or boot.keys.items() - config.keys.items():
        raise ConfigError(f"{origin}: it may change neither the discovery service nor a known key")
    warnings = [f"{key}: {unknown_key(key, _OPA_KEYS)}" for key in sorted(found.keys() - _OPA_KEYS)]
    warnings += [
        f"{key}: counts only in the server's own configuration" for key in _AT_START if key in found
    ]
    warnings += [f"{key}: the server's own value stands" for key in _overridden(theirs, ours)]
    return replace(config, warnings=(*config.warnings, *(f"{origin}: {each}" for each in warnings)))


def _overridden(base: Node, over: Node, name: str = "") -> Iterator[str]:
    if type(base.value) is type(over.value) is dict:
        for key in sorted(base.value.keys() & over.value):
            yield from _overridden(base.value[key], over.value[key], f"{name}.{key}")
    elif base.plain() != over.plain():
        yield name[1:]


def _by_name(document: Node) -> Node:
    """With `services` as a mapping, so that those of two documents can be joined."""
    services = document.value.get("services")
    if not (services and type(services.value) is list):
        return document
    names = (
        each.plain().get("name") if type(each.value) is dict else "" for each in services.value
    )
    named = replace(services, value=dict(zip(map(str, names), services.value, strict=True)))
    if len(named.value) < len(services.value):
        raise ConfigError(f"{services.place}: services: two services have one name")
    return replace(document, value=document.value | {"services": named})


def _read(top: Fields, settings: Mapping[str, Setting]) -> Config:
    services, keys = read_services(top), read_keys(top)
    values, reached_by = _values(top, services, settings)
    if section := top.get("labels"):
        labels = [_label(name, each) for name, each in section.children().items()]
        values["decision_log_label"] = [*labels, *values.get("decision_log_label", ())]
    if (section := top.get("bundles")) and not (section.is_mapping or section.is_null):
        values["bundles"] = [each.text() for each in section.items()]
    return Config(
        values=values,
        services=reached_by,
        bundles=read_bundles(top, services, keys),
        discovery=read_discovery(top, services, keys),
        keys={name: key for name, key in keys.items() if key},
    )


def _values(
    top: Fields, services: Services, settings: Mapping[str, Setting]
) -> tuple[dict[str, Any], dict[str, Service]]:
    given: list[tuple[str, Any]] = [(_RENAMED[key], top[key]) for key in top.keys() & _RENAMED]
    for key, read in SECTIONS.items():
        if key in top and not top[key].is_null:
            with suppress(ConfigError):
                given += read(top[key], services)
    reached_by = {name: each for name, each in given if isinstance(each, Service)}
    chosen = {name: each for name, each in given if not isinstance(each, Service)}
    for name in top.keys() & settings.keys() - _RENAMED.keys():
        if name in chosen:
            top[name].fault("is also set by one of OPA's keys")
        chosen[name] = top[name]
    values = {}
    for name, each in chosen.items():
        if not isinstance(each, Entry):
            each = Entry(top.parent.notes, document_of(top.parent.node.origin, each), name)
        with suppress(ConfigError):
            values[name] = _value(each, settings[name])
    return values, reached_by


def _label(name: str, entry: Entry) -> str:
    if entry.node.unset:
        entry.warn(f"the variable {entry.node.unset} is not set")
    return f"{name}={entry.text() if entry.node.text is None else entry.node.text}"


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
