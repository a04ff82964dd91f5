"""External data Providers, and the protocol in which they are asked."""

from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from regate.admission.model.fields import Fields, read_spec
from regate.bundles.resources import Resource
from regate.compat.errors import CompatError
from regate.compat.url import parse_url
from regate.net.errors import SettingsError
from regate.rego.errors import BuiltinError
from regate.rego.runtime.host import Host, HttpRequest, PemSource, TlsOptions
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json

PROVIDER = "Provider"

_DEFAULT_SECONDS = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class ProviderSettings:
    """The operator's part. The files are read for each request, so they may be renewed."""

    certificate_file: str = ""
    key_file: str = ""
    cache_seconds: float = 180


class _Spec(Fields, frozen=True):
    url: str
    ca_bundle: str
    timeout: Annotated[int, msgspec.Meta(ge=0)] = 0


class Item(msgspec.Struct, frozen=True):
    key: str = ""
    value: Any = None
    error: str | None = None


class Answer(msgspec.Struct, rename="camel"):
    items: list[Item] | None = None
    idempotent: bool = False
    system_error: str | None = None


class _Response(msgspec.Struct):
    response: Answer


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Provider:
    name: str
    resource: Resource  # its `value` is the object as written
    url: str
    authorities: str = field(repr=False)  # PEM
    seconds: float

    def ask(
        self, keys: Sequence[str], host: Host, settings: ProviderSettings
    ) -> tuple[int, Answer]:
        """The HTTP status and the answer, whose `system_error` tells of any failure."""
        body = {
            "apiVersion": "externaldata.gatekeeper.sh/v1beta1",
            "kind": "ProviderRequest",
            "request": {"keys": list(keys)},
        }
        tls = TlsOptions(
            ca_cert=PemSource(text=self.authorities),
            client_cert=PemSource(file=settings.certificate_file),
            client_key=PemSource(file=settings.key_file),
        )
        headers = {"Content-Type": "application/json"}
        request = HttpRequest(
            method="POST", url=self.url, headers=headers, body=encode_json(body), tls=tls
        )
        try:
            response = host.send(request, self.seconds)
        except BuiltinError as error:
            return 500, Answer(system_error=str(error))
        status = response.status_code
        try:
            answer = msgspec.convert(decode_json(response.body), _Response).response
        except (DecodeError, msgspec.ValidationError) as error:
            reason = f"not a ProviderResponse, with status {status}: {error}"
            return 500, Answer(system_error=reason)
        answer.system_error = (answer.system_error or "").strip()
        if not (200 <= status < 300 or answer.system_error):
            answer.system_error = f"it answered with status {status}"
        return status, answer


def read_provider(resource: Resource) -> Provider:
    spec = read_spec(resource, _Spec)
    if not _is_https(spec.url):
        raise resource.fault(("spec", "url"), "it must be an https:// URL")
    if not (authorities := _certificates(spec.ca_bundle)):
        raise resource.fault(("spec", "caBundle"), "it must be PEM certificates, in base64")
    return Provider(
        name=resource.name,
        resource=resource,
        url=spec.url,
        authorities=authorities,
        seconds=min(spec.timeout, 2**31) or _DEFAULT_SECONDS,
    )


def _is_https(text: str) -> bool:
    try:
        url = parse_url(text)
    except (CompatError, ValueError):
        return False
    return url.scheme == "https" and bool(url.hostname)


def _certificates(bundle: str) -> str | None:
    from regate.net.tls import TlsSettings, make_context  # `ssl` is slow to import

    try:
        pem = b64decode("".join(bundle.split()), validate=True)
        make_context(TlsSettings((pem,)))
        return pem.decode()
    except (SettingsError, ValueError):
        return None
