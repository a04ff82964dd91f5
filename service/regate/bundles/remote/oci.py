"""What every client of an OCI registry needs: digests, and the way to a token."""

import hashlib
import re
from contextlib import suppress
from urllib.parse import urlencode

import msgspec

from regate.net.services import ServiceError

MANIFEST_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
INDEX_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
MAX_MANIFEST_BYTES = 4 << 20
DIGEST = r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}"

_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^\s,]*))')


class _Grant(msgspec.Struct):
    token: str = ""
    access_token: str = ""


def asks_for_token(challenge: str) -> bool:
    return "bearer " in challenge.lower()


def token_url(challenge: str, scheme: str, repository: str) -> str:
    """Where to get a token for pulling. `scheme` is the registry's own."""
    found = _PARAMETER.findall(challenge, challenge.lower().index("bearer "))
    asked = {name.lower(): quoted or bare for name, quoted, bare in reversed(found)}
    realm = asked.get("realm", "")
    if not realm.startswith(("https://", f"{scheme}://")):
        raise ServiceError("the registry names no HTTPS address to get a token from")
    scope = {"scope": f"repository:{repository}:pull"} if repository else {}
    query = urlencode({"service": asked.get("service", ""), **scope})
    return f"{realm}{'&' if '?' in realm else '?'}{query}"


def token_in(body: bytes) -> str:
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        grant = msgspec.json.decode(body, type=_Grant)
        if token := grant.token or grant.access_token:
            return token
    raise ServiceError("asking for a token: the answer holds none")


def digest_of(content: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"


def check_digest(what: str, content: bytes, digest: str) -> None:
    if digest_of(content, "sha512" if digest.startswith("sha512:") else "sha256") != digest:
        raise ServiceError(f"the {what} does not match its digest")
