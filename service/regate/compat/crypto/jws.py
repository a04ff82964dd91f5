"""JSON Web Signatures in compact form (RFC 7515).

A key's own type decides what it can verify: bytes are an HMAC secret and nothing else, and a
public key is never a secret. There is no algorithm `none`.
"""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from regate.compat import JsonObject
from regate.compat.base64 import from_base64url, to_base64url
from regate.compat.errors import GoError
from regate.compat.strings import string_bytes

_HMAC_DIGESTS = {"HS256": "sha256", "HS384": "sha384", "HS512": "sha512"}
ALGORITHMS = (
    *(family + bits for family in ("HS", "RS", "PS", "ES") for bits in ("256", "384", "512")),
    "EdDSA",
)
_TEXT_PARAMETERS = ("alg", "cty", "kid", "typ")


@dataclass(frozen=True, slots=True, repr=False)
class SigningKey:
    material: object  # a secret's bytes, or a key of `cryptography`
    algorithm: str = ""  # the only one that it is meant for, if its JWK says
    key_id: str = ""


def json_object(raw: bytes) -> JsonObject:
    """Strictly UTF-8 with no byte-order mark, so that every reader of a token sees one value."""
    try:
        return msgspec.json.decode(raw, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise GoError(str(error)) from None


@dataclass(frozen=True, slots=True)
class Token:
    """The three sections, still encoded. A subclass may read their JSON in its own way."""

    sections: list[bytes]

    read_object = staticmethod(json_object)

    @classmethod
    def split(cls, compact: bytes) -> Self:
        count = compact.count(b".") + 1
        if count == 1:
            raise GoError("encoded JWT had no period separators")
        if count != 3:
            raise GoError(f"encoded JWT must have 3 sections, found {count}")
        return cls(compact.split(b"."))

    def header(self) -> JsonObject:
        encoded = self._section(0, "header")
        try:
            header = self.read_object(encoded)
        except GoError as error:
            raise GoError(f"bad JWT header: {error}") from None
        if "enc" in header:
            raise GoError("JWT is a JWE object, which is not supported")
        return header

    def checked_header(self) -> JsonObject:
        """The header, if the parameters that verification reads have the right types."""
        header = self.header()
        for name in _TEXT_PARAMETERS:
            if type(header.get(name, "")) is not str:
                raise GoError(f"{name}: must be a string")
        if "crit" in header:
            critical = header["crit"]
            if type(critical) is not list:
                raise GoError("crit: must be a list")
            if not critical or any(type(name) is not str for name in critical):
                raise GoError("crit: must be a nonempty list of strings")
        return header

    def payload(self) -> bytes:
        return self._section(1, "payload")

    def claims(self) -> JsonObject:
        return self.read_object(self.payload())

    def signature(self) -> bytes:
        return self._section(2, "signature")

    def is_signed_by(self, key: SigningKey, algorithm: str, *, lax: bool = False) -> bool:
        message, signature = b".".join(self.sections[:2]), self.signature()
        if isinstance(key.material, bytes):
            digest = _HMAC_DIGESTS.get(algorithm)
            return digest is not None and hmac.compare_digest(
                signature, hmac.digest(key.material, message, digest)
            )
        from regate.compat.crypto.signatures import verify_jws

        return verify_jws(key.material, algorithm, message, signature, lax)

    def verified_header(self, keys: Sequence[SigningKey], algorithm: str = "") -> JsonObject | None:
        """The header, if one of the keys signed the token, by `algorithm` where that is given."""
        header = self.checked_header()
        claimed = header.get("alg", "")
        if not claimed or algorithm not in ("", claimed) or _has_unknown_critical(header):
            return None
        is_signed = any(self.is_signed_by(key, claimed) for key in candidate_keys(header, keys))
        return header if is_signed else None

    def _section(self, index: int, name: str) -> bytes:
        try:
            return from_base64url(self.sections[index])
        except GoError as error:
            raise GoError(f"JWT {name} had invalid encoding: {error}") from None


def candidate_keys(header: JsonObject, keys: Sequence[SigningKey]) -> list[SigningKey]:
    """The key that the header names. Failing that, all that are not meant for another algorithm."""
    if key_id := header.get("kid"):
        for key in keys:
            if key.key_id == key_id:
                return [key]
    return [key for key in keys if key.algorithm in ("", header.get("alg"))]


def sign(header: bytes, payload: bytes, key: SigningKey, algorithm: str) -> str:
    message = f"{to_base64url(header)}.{to_base64url(payload)}"
    if isinstance(key.material, bytes) and algorithm in _HMAC_DIGESTS:
        signature = hmac.digest(key.material, message.encode(), _HMAC_DIGESTS[algorithm])
    else:
        from regate.compat.crypto import signatures

        signature = signatures.sign(key.material, algorithm, message.encode())
    return f"{message}.{to_base64url(signature)}"


def secret_key(secret: str) -> SigningKey:
    return SigningKey(string_bytes(secret))


def _has_unknown_critical(header: JsonObject) -> bool:
    known = (*_TEXT_PARAMETERS, "crit")
    return any(name in header and name not in known for name in header.get("crit", ()))
