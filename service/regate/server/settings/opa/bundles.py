"""The `bundles` section, the older `bundle`, and `discovery`."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from regate.net.services import Service
from regate.server.settings.documents import ConfigError
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.opa.services import Services, chosen_service
from regate.server.settings.parsers import (
    parse_count,
    parse_decision_path,
    parse_patterns,
    parse_pause,
    parse_time_limit,
)

_KEYS = ("service", "resource", "polling", "trigger", "signing", "persist", "size_limit_bytes")
_POLLING_KEYS = ("min_delay_seconds", "max_delay_seconds", "long_polling_timeout_seconds")


@dataclass(frozen=True, slots=True, kw_only=True)
class Signing:
    key_id: str = ""
    scope: str = ""
    exclude: tuple[str, ...] = ()
    is_exempt: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class NamedBundle:
    """An entry of `bundles`. What is None falls to the general settings."""

    location: str  # a URL, or a path if there is no service
    service: Service | None
    signing: Signing | None = None
    name: str | None = None  # its key
    delays: tuple[float, float] | None = None
    long_poll: float | None = None
    max_file_bytes: int | None = None
    persist: bool | None = None


@dataclass(frozen=True, slots=True)
class Discovery:
    bundle: NamedBundle
    decision: str  # the path of the configuration in it


def read_bundles(top: Fields, services: Services, keys: Collection[str]) -> tuple[NamedBundle, ...]:
    if (older := top.get("bundle")) and not older.is_null:
        if "bundles" in top:
            raise older.fault("give either `bundle` or `bundles`")
        fields = older.fields((*_KEYS, "name", "prefix"))
        return (_bundle(fields.required("name").text(), fields, services, keys),)
    bundles, section = [], top.get("bundles")
    for name, entry in section.children().items() if section and section.is_mapping else ():
        with suppress(ConfigError):
            bundles.append(_bundle(name, entry.fields(_KEYS), services, keys))
    return tuple(bundles)


def read_discovery(top: Fields, services: Services, keys: Collection[str]) -> Discovery | None:
    if "discovery" not in top or top["discovery"].is_null:
        return None
    fields = top["discovery"].fields((*_KEYS, "name", "prefix", "decision"))
    if not (name := fields.optional("name", str)):
        fields.required("resource")
    decision = fields.optional("decision", parse_decision_path) or name or "data"
    return Discovery(_bundle(name or "discovery", fields, services, keys), decision)


def _bundle(name: str, fields: Fields, services: Services, keys: Collection[str]) -> NamedBundle:
    polling = fields.below("polling", _POLLING_KEYS)
    if fields.optional("trigger", str) not in (None, "periodic"):
        fields["trigger"].fault("Regate supports only `periodic`")
    signing = _signing(fields["signing"], keys) if "signing" in fields else None
    prefix = fields.optional("prefix", str) or "bundles"
    resource = fields.optional("resource", str) or f"{prefix.strip('/')}/{name}"
    if resource.startswith("file://"):
        if limit := fields.get("size_limit_bytes"):
            limit.warn("has no effect on a local bundle: see --max-bundle-size")
        path = unquote(resource.removeprefix("file://"))
        return NamedBundle(name=name, location=path, service=None, signing=signing)
    endpoint = chosen_service(fields, services)
    return NamedBundle(
        name=name,
        location=endpoint.url_of(resource),
        service=endpoint.service,
        signing=signing,
        delays=read_delays(polling),
        long_poll=polling.optional("long_polling_timeout_seconds", parse_time_limit),
        max_file_bytes=fields.optional("size_limit_bytes", parse_count),
        persist=fields["persist"].boolean() if "persist" in fields else None,
    )


def read_delays(fields: Fields) -> tuple[float, float] | None:
    least = fields.optional("min_delay_seconds", parse_pause)
    most = fields.optional("max_delay_seconds", parse_time_limit)
    if least is None and most is None:
        return None
    if least is None or most is None or least > most:
        entry = fields.get("max_delay_seconds") or fields["min_delay_seconds"]
        raise entry.fault("expected both min_delay_seconds and a max_delay_seconds that is no less")
    return least, most


def _signing(entry: Entry, keys: Collection[str]) -> Signing:
    if not (entry.is_mapping or entry.is_null or entry.boolean()):
        return Signing(is_exempt=True)
    fields = entry.fields(("keyid", "scope", "exclude_files"))
    key_id = fields.optional("keyid", str) or ""
    if key_id and key_id not in keys:
        raise fields["keyid"].fault(f"`keys` has no {key_id!r}")
    if not keys:
        raise entry.fault("there are no `keys` to verify with")
    excluded = fields["exclude_files"].items() if "exclude_files" in fields else []
    return Signing(
        key_id=key_id,
        scope=fields.optional("scope", str) or "",
        exclude=tuple(each.parse(parse_patterns) for each in excluded),
    )
