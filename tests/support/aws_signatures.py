"""Verifies AWS Signature Version 4 and 4A by their specifications, with no library of AWS's."""

import hmac
import re
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

_HEADER = re.compile(r"(\S+) Credential=([^/]+)/(\S+?), ?SignedHeaders=(\S+?), ?Signature=(\w+)")
_VERSION_4A = "AWS4-ECDSA-P256-SHA256"


class Signer(NamedTuple):
    key_id: str
    region: str
    service: str


def signer_of(request, keys):
    """Who signed it, or None. `keys` has a secret and a session token for each key's id."""
    headers = request.headers
    found = _HEADER.fullmatch(headers.get("authorization", ""))
    if not found or found[2] not in keys:
        return None
    algorithm, key_id, scope, names, signature = found.groups()
    secret, session_token = keys[key_id]
    service, payload = scope.split("/")[-2], sha256(request.body).hexdigest()
    needed = {"host", *(name for name in headers if name.startswith("x-amz-"))}
    if (
        not needed <= set(names.split(";"))
        or headers.get("x-amz-security-token") != session_token
        or headers.get("x-amz-content-sha256", payload) != payload
        or (service in ("s3", "glacier") and "x-amz-content-sha256" not in headers)
    ):
        return None
    canonical = sha256(_canonical(request, service, names, payload).encode()).hexdigest()
    message = "\n".join([algorithm, headers["x-amz-date"], scope, canonical]).encode()
    if algorithm == _VERSION_4A:
        try:
            _public_key(key_id, secret).verify(
                bytes.fromhex(signature), message, ec.ECDSA(hashes.SHA256())
            )
        except InvalidSignature:
            return None
        return Signer(key_id, headers["x-amz-region-set"], service)
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    is_right = hmac.digest(key, message, "sha256").hex() == signature
    return Signer(key_id, scope.split("/")[1], service) if is_right else None


def _canonical(request, service, names, payload):
    path, _, query = request.target.partition("?")
    pairs = sorted(
        (quote(name, safe=""), quote(value, safe=""))
        for name, value in parse_qsl(query, keep_blank_values=True)
    )
    lines = [request.method, quote(unquote(path) if service == "s3" else path)]
    lines.append("&".join(f"{name}={value}" for name, value in pairs))
    lines += [f"{name}:{' '.join(request.headers[name].split())}" for name in names.split(";")]
    return "\n".join([*lines, "", names, payload])


def _public_key(key_id, secret):
    """The first candidate of NIST's counter KDF. One key in four billion needs a second."""
    fixed = b"%b\0%b\1%b" % (_VERSION_4A.encode(), key_id.encode(), (256).to_bytes(4))
    candidate = hmac.digest(f"AWS4A{secret}".encode(), (1).to_bytes(4) + fixed, "sha256")
    return ec.derive_private_key(int.from_bytes(candidate) + 1, ec.SECP256R1()).public_key()
