"""The `services` section."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from regate.net.services import Credentials, Service, origin_of
from regate.server.settings.documents import ConfigError
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.opa.credentials.common import chosen, ignore
from regate.server.settings.opa.keys import Keys, read_private_keys
from regate.server.settings.parsers import one_of, parse_http_url, parse_pause

_SERVICE_KEYS = (
    *("name", "url", "type", "headers", "credentials"),
    *("tls", "allow_insecure_tls", "response_header_timeout_seconds"),
)
_AUTHORIZATIONS = ("bearer", "oauth2", "s3_signing", "gcp_metadata", "azure_managed_identity")
_CLIENT_TLS_KEYS = (
    *("cert", "private_key", "private_key_passphrase", "cert_reread_interval_seconds"),
    *("ca_cert", "system_ca_required"),
)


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
    keys = read_private_keys(top)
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
            services[name] = _endpoint(entry, keys)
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


def _endpoint(entry: Entry, keys: Keys) -> Endpoint:
    fields = entry.fields(_SERVICE_KEYS)
    credentials = fields.below("credentials", (*_AUTHORIZATIONS, "client_tls"), ["plugin"])
    bearer = credentials.below("bearer", ("token", "token_path", "scheme"))
    tls = fields.below("tls", ("ca_cert", "system_ca_required"))
    identity = credentials.below("client_tls", _CLIENT_TLS_KEYS)
    ignore(identity, ["cert_reread_interval_seconds"], "the files are read for each request")
    if "bearer" in credentials and ("token" in bearer) == ("token_path" in bearer):
        raise credentials["bearer"].fault("expected either `token` or `token_path`")
    for key in ("cert", "private_key") if "client_tls" in credentials else ():
        identity.required(key)
    url = fields.required("url").parse(parse_http_url)
    is_registry = fields.optional("type", one_of(["oci", "rest"])) == "oci"
    skip_verify = fields.is_on("allow_insecure_tls")
    headers = fields["headers"].children() if "headers" in fields else {}
    trust = Fields(entry, identity | tls)
    service = Service(
        headers={name: header.text() for name, header in headers.items()},
        token=bearer.optional("token", str.strip),
        token_file=bearer.optional("token_path", str),
        token_scheme=bearer.optional("scheme", str) or "Bearer",
        encode_token=is_registry,
        credentials=_fetched(credentials, keys, is_registry=is_registry, skip_verify=skip_verify),
        ca_cert=trust.optional("ca_cert", str),
        system_ca=trust.is_on("system_ca_required"),
        skip_verify=skip_verify,
        client_cert=identity.optional("cert", str),
        client_key=identity.optional("private_key", str),
        client_key_passphrase=identity.optional("private_key_passphrase", str),
        plain_http=origin_of(url)[0] == "http",
    )
    seconds = fields.optional("response_header_timeout_seconds", parse_pause)
    if seconds is not None:
        service = replace(service, answer_seconds=seconds or float("inf"))
    return Endpoint(url, service, is_registry)


def _fetched(
    credentials: Fields, keys: Keys, *, is_registry: bool, skip_verify: bool
) -> Credentials | None:
    """A client certificate goes with any other kind, but these all need the same header."""
    if (kinds := chosen(credentials, _AUTHORIZATIONS)) in ([], ["bearer"]):
        return None
    # Most configurations need none of these, and together they slow the start.
    from regate.server.settings.opa.credentials.aws import read_s3_signing
    from regate.server.settings.opa.credentials.azure import read_managed_identity
    from regate.server.settings.opa.credentials.gcp import read_gcp_metadata
    from regate.server.settings.opa.credentials.oauth2 import read_oauth2

    match kinds:
        case [first, second, *_]:
            raise credentials[second].fault(f"give either `{first}` or `{second}`")
        case ["oauth2"]:
            return read_oauth2(credentials["oauth2"], keys, skip_verify=skip_verify)
        case ["s3_signing"]:
            return read_s3_signing(credentials["s3_signing"], is_registry=is_registry)
        case ["gcp_metadata"]:
            return read_gcp_metadata(credentials["gcp_metadata"])
        case ["azure_managed_identity" as kind] if is_registry:
            raise credentials[kind].fault("as in OPA, a service of the type `oci` cannot use it")
        case ["azure_managed_identity"]:
            return read_managed_identity(credentials["azure_managed_identity"])
    return None
