"""The `services`, `keys`, `bundles` and `decision_logs` sections of an OPA configuration."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import unquote

from regate.bundles.keys import Key, read_key
from regate.net.services import Service, ServiceError, origin_of
from regate.server.settings.config_tree import ConfigError, Entry
from regate.server.settings.parsers import (
    one_of,
    parse_count,
    parse_patterns,
    parse_pause,
    parse_time_limit,
)

Parsed = TypeVar("Parsed")

_SERVICE_KEYS = (
    *("name", "url", "type", "headers", "credentials"),
    *("tls", "allow_insecure_tls", "response_header_timeout_seconds"),
)
_OTHER_CREDENTIALS = ("oauth2", "s3_signing", "gcp_metadata", "azure_managed_identity", "plugin")
_BUNDLE_KEYS = (
    *("service", "resource", "polling", "trigger"),
    *("signing", "persist", "size_limit_bytes"),
)
_RULES = {"mask_decision": "decision_log_mask", "drop_decision": "decision_log_drop"}
_REPORTING = {
    "min_delay_seconds": "decision_log_min_delay",
    "max_delay_seconds": "decision_log_max_delay",
    "upload_size_limit_bytes": "decision_log_upload_size",
    "buffer_size_limit_bytes": "decision_log_buffer_size",
    "max_decisions_per_second": "decision_log_max_rate",
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """An entry of `services`."""

    url: str
    service: Service
    is_registry: bool

    def url_of(self, resource: str) -> str:
        if not self.is_registry:
            return f"{self.url.rstrip('/')}/{resource.lstrip('/')}"
        # As in OPA, the resource starts with a registry's name, yet the service says where it is.
        host = self.url.partition("://")[2].partition("/")[0]
        return f"oci://{host}/{resource.partition('/')[2] or resource}"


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
    signing: Signing
    delays: tuple[float, float] | None = None
    long_poll: float | None = None
    max_file_bytes: int | None = None
    persist: bool = True


Services = Mapping[str, Endpoint | None]  # None stands for one whose fault is noted already


def optional(
    fields: Mapping[str, Entry], key: str, parse: Callable[[str], Parsed]
) -> Parsed | None:
    return fields[key].parse(parse) if key in fields else None


def required(parent: Entry, fields: Mapping[str, Entry], key: str) -> Entry:
    if key not in fields:
        raise parent.fault(f"`{key}` is missing")
    return fields[key]


def read_services(section: Entry) -> Services:
    if section.is_list:
        named = {required(each, each.children(), "name").text(): each for each in section.items()}
        if len(named) < len(section.items()):
            section.fault("two services have one name")
    else:
        named = section.children()
    services: dict[str, Endpoint | None] = dict.fromkeys(named)
    for name, entry in named.items():
        with suppress(ConfigError):
            services[name] = _endpoint(entry)
    return services


def chosen_service(parent: Entry, fields: Mapping[str, Entry], services: Services) -> Endpoint:
    if "service" not in fields and len(services) != 1:
        raise parent.fault("`service` must name one of `services`")
    name = optional(fields, "service", str) or next(iter(services))
    if name not in services:
        raise fields["service"].fault(f"`services` has no {name!r}")
    if (endpoint := services[name]) is None:
        raise ConfigError
    return endpoint


def _endpoint(entry: Entry) -> Endpoint:
    fields = entry.fields(_SERVICE_KEYS)
    credentials = _below(fields, "credentials", ("bearer", "client_tls"), _OTHER_CREDENTIALS)
    bearer = _below(credentials, "bearer", ("token", "token_path", "scheme"))
    tls = _below(fields, "tls", ("ca_cert", "system_ca_required"))
    identity = _below(
        credentials,
        "client_tls",
        ("cert", "private_key", "ca_cert", "system_ca_required"),
        ("private_key_passphrase", "cert_reread_interval_seconds"),
    )
    if "bearer" in credentials and ("token" in bearer) == ("token_path" in bearer):
        raise credentials["bearer"].fault("expected either `token` or `token_path`")
    for key in ("cert", "private_key") if "client_tls" in credentials else ():
        required(credentials["client_tls"], identity, key)
    url = required(entry, fields, "url").parse(_http_url)
    is_registry = optional(fields, "type", one_of(["oci", "rest"])) == "oci"
    headers = fields["headers"].children() if "headers" in fields else {}
    trust = identity | tls
    service = Service(
        headers={name: header.text() for name, header in headers.items()},
        token=optional(bearer, "token", str.strip),
        token_file=optional(bearer, "token_path", str),
        token_scheme=optional(bearer, "scheme", str) or "Bearer",
        encode_token=is_registry,
        ca_cert=optional(trust, "ca_cert", str),
        system_ca="system_ca_required" in trust and trust["system_ca_required"].boolean(),
        skip_verify="allow_insecure_tls" in fields and fields["allow_insecure_tls"].boolean(),
        client_cert=optional(identity, "cert", str),
        client_key=optional(identity, "private_key", str),
        plain_http=origin_of(url)[0] == "http",
    )
    seconds = optional(fields, "response_header_timeout_seconds", parse_pause)
    if seconds is not None:
        service = replace(service, answer_seconds=seconds or float("inf"))
    return Endpoint(url, service, is_registry)


def _http_url(text: str) -> str:
    with suppress(ServiceError):
        if origin_of(text)[0] in ("http", "https"):
            return text
    raise ValueError("expected an http:// or https:// URL")


def read_keys(section: Entry) -> dict[str, Key | None]:
    keys: dict[str, Key | None] = {}
    for name, entry in section.children().items():
        keys[name] = None
        with suppress(ConfigError):
            keys[name] = _key(entry)
    return keys


def _key(entry: Entry) -> Key:
    fields = entry.fields(("key", "algorithm", "scope"), ("private_key",))
    algorithm = optional(fields, "algorithm", str) or "RS256"
    scope = optional(fields, "scope", str) or ""

    def usable(text: str) -> Key:
        key = read_key(text, algorithm, scope)
        key.for_verifying()
        return key

    return required(entry, fields, "key").parse(usable)


def read_bundles(
    section: Entry, services: Services, keys: Mapping[str, object]
) -> tuple[NamedBundle, ...]:
    bundles = []
    for name, entry in section.children().items():
        with suppress(ConfigError):
            bundles.append(_bundle(name, entry, services, keys))
    return tuple(bundles)


def _bundle(name: str, entry: Entry, services: Services, keys: Mapping[str, object]) -> NamedBundle:
    fields = entry.fields(_BUNDLE_KEYS)
    polling = _below(
        fields,
        "polling",
        ("min_delay_seconds", "max_delay_seconds", "long_polling_timeout_seconds"),
    )
    if optional(fields, "trigger", str) not in (None, "periodic"):
        fields["trigger"].fault("Regate supports only `periodic`")
    signing = _signing(fields["signing"], keys) if "signing" in fields else Signing()
    resource = optional(fields, "resource", str) or f"bundles/{name}"
    if resource.startswith("file://"):
        path = unquote(resource.removeprefix("file://"))
        return NamedBundle(location=path, service=None, signing=signing)
    endpoint = chosen_service(entry, fields, services)
    return NamedBundle(
        location=endpoint.url_of(resource),
        service=endpoint.service,
        signing=signing,
        delays=read_delays(polling),
        long_poll=optional(polling, "long_polling_timeout_seconds", parse_time_limit),
        max_file_bytes=optional(fields, "size_limit_bytes", parse_count),
        persist="persist" not in fields or fields["persist"].boolean(),
    )


def read_decision_logs(
    section: Entry, services: Services
) -> tuple[dict[str, Entry], dict[str, str], Service | None]:
    """The entries that only need a setting's name, the values worked out, and the collector."""
    fields = section.fields(
        ("service", "resource", "partition_name", "console", "reporting", *_RULES),
        ("plugin", "request_context"),
    )
    reporting = {}
    if "reporting" in fields:
        others = ("buffer_type", "buffer_size_limit_events")
        reporting = fields["reporting"].fields((*_REPORTING, "trigger"), others)
    read_delays(reporting)
    if optional(reporting, "trigger", str) not in (None, "periodic"):
        reporting["trigger"].fault("Regate supports only `periodic`")
    names = _RULES | _REPORTING
    renamed = {names[key]: entry for key, entry in (fields | reporting).items() if key in names}
    values = {"decision_log": "-"} if "console" in fields and fields["console"].boolean() else {}
    if "service" not in fields and (values or not services):
        return renamed, values, None
    endpoint = chosen_service(section, fields, services)
    partition = optional(fields, "partition_name", str)
    resource = f"logs/{partition}" if partition else optional(fields, "resource", str) or "logs"
    return renamed, values | {"decision_log_url": endpoint.url_of(resource)}, endpoint.service


def read_delays(fields: Mapping[str, Entry]) -> tuple[float, float] | None:
    least = optional(fields, "min_delay_seconds", parse_pause)
    most = optional(fields, "max_delay_seconds", parse_time_limit)
    if least is None and most is None:
        return None
    if least is None or most is None or least > most:
        entry = fields.get("max_delay_seconds") or fields["min_delay_seconds"]
        raise entry.fault("expected both min_delay_seconds and a max_delay_seconds that is no less")
    return least, most


def _signing(entry: Entry, keys: Mapping[str, object]) -> Signing:
    if not (entry.is_mapping or entry.is_null or entry.boolean()):
        return Signing(is_exempt=True)
    fields = entry.fields(("keyid", "scope", "exclude_files"))
    key_id = optional(fields, "keyid", str) or ""
    if key_id and key_id not in keys:
        raise fields["keyid"].fault(f"`keys` has no {key_id!r}")
    if not keys:
        raise entry.fault("there are no `keys` to verify with")
    excluded = fields["exclude_files"].items() if "exclude_files" in fields else []
    return Signing(
        key_id=key_id,
        scope=optional(fields, "scope", str) or "",
        exclude=tuple(each.parse(parse_patterns) for each in excluded),
    )


def _below(
    fields: Mapping[str, Entry], key: str, known: tuple[str, ...], others: tuple[str, ...] = ()
) -> dict[str, Entry]:
    return fields[key].fields(known, others) if key in fields else {}
