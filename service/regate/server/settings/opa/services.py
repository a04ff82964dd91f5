"""The `services` and `keys` sections."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from regate.bundles.keys import Key, read_key
from regate.net.services import Service, origin_of
from regate.server.settings.documents import ConfigError
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.parsers import one_of, parse_http_url, parse_pause

_SERVICE_KEYS = (
    *("name", "url", "type", "headers", "credentials"),
    *("tls", "allow_insecure_tls", "response_header_timeout_seconds"),
)
_OTHER_CREDENTIALS = ("oauth2", "s3_signing", "gcp_metadata", "azure_managed_identity", "plugin")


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


Services = Mapping[str, Endpoint | None]  # None stands for one whose fault is noted already


def read_services(top: Fields) -> Services:
    if not (section := top.get("services")):
        return {}
    if section.is_list:
        listed = (Fields(each, each.children()) for each in section.items())
        named = {each.required("name").text(): each.parent for each in listed}
        if len(named) < len(section.items()):
            section.fault("two services have one name")
    else:
        named = section.children()
    services: dict[str, Endpoint | None] = dict.fromkeys(named)
    for name, entry in named.items():
        with suppress(ConfigError):
            services[name] = _endpoint(entry)
    return services


def chosen_service(fields: Fields, services: Services) -> Endpoint:
    """The one that the field `service` names or, as in OPA, the first."""
    if not (services or "service" in fields):
        raise fields.parent.fault("`service` must name one of `services`")
    name = fields.optional("service", str) or next(iter(services))
    if "service" not in fields and len(services) > 1:
        fields.parent.warn(f"names no `service`, so it uses the first, {name}")
    if name not in services:
        raise fields["service"].fault(f"`services` has no {name!r}")
    if (endpoint := services[name]) is None:
        raise ConfigError
    return endpoint


def _endpoint(entry: Entry) -> Endpoint:
    fields = entry.fields(_SERVICE_KEYS)
    credentials = fields.below("credentials", ("bearer", "client_tls"), _OTHER_CREDENTIALS)
    bearer = credentials.below("bearer", ("token", "token_path", "scheme"))
    tls = fields.below("tls", ("ca_cert", "system_ca_required"))
    identity = credentials.below(
        "client_tls",
        ("cert", "private_key", "ca_cert", "system_ca_required"),
        ("private_key_passphrase", "cert_reread_interval_seconds"),
    )
    if "bearer" in credentials and ("token" in bearer) == ("token_path" in bearer):
        raise credentials["bearer"].fault("expected either `token` or `token_path`")
    for key in ("cert", "private_key") if "client_tls" in credentials else ():
        identity.required(key)
    url = fields.required("url").parse(parse_http_url)
    is_registry = fields.optional("type", one_of(["oci", "rest"])) == "oci"
    headers = fields["headers"].children() if "headers" in fields else {}
    trust = Fields(entry, identity | tls)
    service = Service(
        headers={name: header.text() for name, header in headers.items()},
        token=bearer.optional("token", str.strip),
        token_file=bearer.optional("token_path", str),
        token_scheme=bearer.optional("scheme", str) or "Bearer",
        encode_token=is_registry,
        ca_cert=trust.optional("ca_cert", str),
        system_ca=trust.is_on("system_ca_required"),
        skip_verify=fields.is_on("allow_insecure_tls"),
        client_cert=identity.optional("cert", str),
        client_key=identity.optional("private_key", str),
        plain_http=origin_of(url)[0] == "http",
    )
    seconds = fields.optional("response_header_timeout_seconds", parse_pause)
    if seconds is not None:
        service = replace(service, answer_seconds=seconds or float("inf"))
    return Endpoint(url, service, is_registry)


def read_keys(top: Fields) -> dict[str, Key | None]:
    keys: dict[str, Key | None] = {}
    for name, entry in top["keys"].children().items() if "keys" in top else ():
        keys[name] = None
        with suppress(ConfigError):
            keys[name] = _key(entry)
    return keys


def _key(entry: Entry) -> Key:
    fields = entry.fields(("key", "algorithm", "scope"), ("private_key",))
    algorithm = fields.optional("algorithm", str) or "RS256"
    scope = fields.optional("scope", str) or ""

    def usable(text: str) -> Key:
        key = read_key(text, algorithm, scope)
        key.for_verifying()
        return key

    return fields.required("key").parse(usable)
