"""Pulls a bundle from an OCI registry, and checks every digest on the way."""

import re
from dataclasses import replace
from functools import partial
from time import monotonic
from urllib.parse import urlsplit

import msgspec

from regate.bundles.remote import oci
from regate.compat.ip import is_loopback
from regate.net.services import Reply, Service, ServiceError, origin_of, request, split_login

_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"
_REFERENCE = re.compile(
    r"/(?P<repository>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    rf"(?::(?P<tag>\w[\w.-]{{0,127}}))?(?:@(?P<digest>{oci.DIGEST}))?",
    re.ASCII,
)


class Layer(msgspec.Struct, rename="camel"):
    media_type: str
    digest: str
    size: int


class _Manifest(msgspec.Struct):
    layers: list[Layer] = []


class Registry:
    """One reference, `oci://HOST/REPOSITORY[:TAG][@DIGEST]`. Everything raises `ServiceError`."""

    def __init__(self, url: str, service: Service) -> None:
        url, self._service = split_login(url, service)
        parts = urlsplit(url)
        if not (found := _REFERENCE.fullmatch(parts.path)) or parts.query:
            raise ServiceError("expected oci://HOST/REPOSITORY:TAG, or ...REPOSITORY@sha256:HEX")
        self._scheme = "http" if _is_plain(origin_of(url)[1], service) else "https"
        self._base = f"{self._scheme}://{parts.netloc}/v2/{found['repository']}"
        self._repository = found["repository"]
        self._pinned: str | None = found["digest"]
        self._reference = found["digest"] or found["tag"] or "latest"
        self._granted: dict[str, str] = {}  # the header with a token from the registry's issuer
        self._known: tuple[str, Layer] | None = None  # the last manifest's digest, and its layer

    def find_layer(self, deadline: float) -> Layer:
        accept = {"Accept": ", ".join(oci.MANIFEST_TYPES)}
        ask = partial(
            self._ask, f"manifests/{self._reference}", accept, deadline, oci.MAX_MANIFEST_BYTES
        )
        if self._known:
            # Registries count each GET of a manifest as a pull, and a HEAD as none.
            head = ask("HEAD")
            current = self._pinned or head.headers.get("docker-content-digest")
            if head.status == 200 and current == self._known[0]:
                return self._known[1]
            if head.retry_after is not None or head.status == 429:
                raise head.refusal()
        reply = _successful(ask("GET"))
        if digest := self._pinned or reply.headers.get("docker-content-digest"):
            oci.check_digest("manifest", reply.body, digest)
        try:
            layers = msgspec.json.decode(reply.body, type=_Manifest).layers
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise ServiceError("the manifest is not an OCI image manifest") from None
        layer = next((each for each in layers if each.media_type == _LAYER_TYPE), None)
        if layer is None or not re.fullmatch(oci.DIGEST, layer.digest):
            raise ServiceError(f"the manifest has no layer of the type {_LAYER_TYPE}")
        self._known = digest or oci.digest_of(reply.body), layer
        return layer

    def pull(self, layer: Layer, deadline: float, max_bytes: int) -> bytes:
        if layer.size > max_bytes:
            raise ServiceError(f"larger than the limit of {max_bytes:,} bytes")
        content = _successful(
            self._ask(f"blobs/{layer.digest}", {}, deadline, layer.size, "GET")
        ).body
        oci.check_digest("layer", content, layer.digest)
        return content

    def _ask(
        self, path: str, headers: dict[str, str], deadline: float, max_bytes: int, method: str
    ) -> Reply:
        def ask() -> Reply:
            return request(
                self._service,
                f"{self._base}/{path}",
                method=method,
                headers=headers | self._granted,
                seconds=deadline - monotonic(),
                max_bytes=max_bytes,
            )

        reply = ask()
        challenge = reply.headers.get("www-authenticate", "")
        # Only the registry may name a token issuer, and not a host that it redirected to.
        if reply.status == 401 and not reply.is_foreign and oci.asks_for_token(challenge):
            self._granted = {"Authorization": f"Bearer {self._token(challenge, deadline)}"}
            reply = ask()
        if reply.status != 200:
            self._granted = {}
        return reply

    def _token(self, challenge: str, deadline: float) -> str:
        url = oci.token_url(challenge, self._scheme, self._repository)
        service, doing = self._service, "asking for a token"
        if service.credentials and origin_of(url) != origin_of(self._base):
            # A cloud's token opens more than this registry, so no other server may see it.
            service = replace(service, credentials=None)
            doing += " at another origin, which gets no credentials"
        reply = request(service, url, seconds=deadline - monotonic())
        if reply.status != 200:
            raise ServiceError(f"{doing}: {reply.refusal()}", reply.retry_after or 0)
        return oci.token_in(reply.body)


def _successful(reply: Reply) -> Reply:
    if reply.status != 200:
        raise reply.refusal()
    return reply


def _is_plain(host: str, service: Service) -> bool:
    if service.plain_http is not None:
        return service.plain_http
    if service.ca_cert or service.client_cert or service.skip_verify:
        return False
    return is_loopback(host)
