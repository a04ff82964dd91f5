"""`io.jwt.*`: what a policy may demand of a token, and the keys that it gives as text."""

import math
import re
from dataclasses import dataclass

from regate.compat.caches import MIB, cached
from regate.compat.crypto import jws
from regate.compat.crypto.jws import ALGORITHMS, SigningKey, secret_key
from regate.compat.pem import PemBlock, pem_blocks
from regate.rego.builtins.marshalling import decode_json_as_go
from regate.rego.builtins.operands import raise_unless_malformed
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import (
    NUMBER_TYPES,
    Array,
    Object,
    Value,
    bytes_string,
    rego_text,
    sorted_items,
    string_bytes,
)
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.json_text import json_text

_TEXT_CONSTRAINTS = ("alg", "aud", "cert", "iss", "secret")
_NO_ALGORITHM = "missing or invalid 'alg' header"


def _json_value(raw: bytes) -> Value:
    """Strictly UTF-8 with no byte-order mark, so that every reader of a token sees one value."""
    try:
        return decode_json_as_go(bytes_string(raw))
    except DecodeError as error:
        raise_unless_malformed(error, "a token or key")
        raise BuiltinError(error.message) from None


def _json_object(raw: bytes) -> Object:
    value = _json_value(raw)
    if type(value) is not dict:
        raise BuiltinError("decoded JSON type was not an Object")
    return value


class Token(jws.Token):
    """A token whose header and claims are Rego values."""

    read_object = staticmethod(_json_object)


@builtin("io.jwt.decode")
def decode(compact: str) -> Array:
    token = Token.split(string_bytes(compact))
    while (header := token.header()).get("cty") == "JWT":
        token = Token.split(token.payload().strip(b"\"'"))
    return [header, token.claims(), token.signature().hex()]


@builtin("io.jwt.decode_verify", nondeterministic=True)
def decode_verify(context: Context, compact: str, constraints: Object) -> Array:
    demands = read_constraints(constraints, context.now_ns())
    token, header = innermost_verified(compact, demands)
    if header and not demands.refused_claim(claims := token.claims()):
        return [True, header, claims]
    return [False, {}, {}]


def innermost_verified(compact: str, demands: "Constraints") -> tuple[Token, Object | None]:
    """The innermost token with its header, or else the first layer that does not verify."""
    token = Token.split(string_bytes(compact))
    while header := token.verified_header(demands.keys, demands.algorithm):
        if header.get("cty", "").upper() != "JWT":
            break
        token = Token.split(token.payload())
    return token, header


def _declare_verify(algorithm: str) -> None:
    """The built-in's name fixes the algorithm, whatever the token's header claims."""

    def with_secret(compact: str, secret: str) -> bool:
        return Token.split(string_bytes(compact)).is_signed_by(secret_key(secret), algorithm)

    def with_public_key(compact: str, certificate: str) -> bool:
        token = Token.split(string_bytes(compact))
        keys = verification_keys(certificate)
        candidates = jws.candidate_keys(token.checked_header(), keys)
        return any(token.is_signed_by(key, algorithm, lax=True) for key in candidates)

    declare = builtin(f"io.jwt.verify_{algorithm.lower()}")
    declare(with_secret if algorithm.startswith("HS") else with_public_key)


for _algorithm in ALGORITHMS:
    _declare_verify(_algorithm)


@builtin("io.jwt.encode_sign", nondeterministic=True)
def encode_sign(header: Object, payload: Object, key: Object) -> str:
    return encode_sign_raw(json_text(header), json_text(payload), json_text(key))


@builtin("io.jwt.encode_sign_raw", nondeterministic=True)
def encode_sign_raw(header: str, payload: str, key: str) -> str:
    keys = jwk_keys(key)
    if not keys:
        raise BuiltinError("no keys found in JWK set")
    algorithm, media_type = _algorithm_and_type(header)
    if algorithm not in ALGORITHMS:
        raise BuiltinError(f"unknown JWS algorithm: {algorithm}")
    if media_type == "JWT":
        try:
            _json_value(string_bytes(payload))
        except BuiltinError:
            raise BuiltinError("type is JWT but payload is not JSON") from None
    return jws.sign(string_bytes(header), string_bytes(payload), keys[0], algorithm)


def _algorithm_and_type(header: str) -> tuple[str, str]:
    if not header.strip():
        raise BuiltinError(f"{_NO_ALGORITHM}: cannot parse JSON: cannot parse empty string")
    # OPA's reader takes any run of these characters for a number, which has no fields.
    is_number = re.fullmatch(r"[0-9eE.+-]+", header.strip())
    try:
        fields = None if is_number else _json_value(string_bytes(header))
    except BuiltinError as error:
        raise BuiltinError(f"{_NO_ALGORITHM}: cannot parse JSON: {error}") from None
    if type(fields) is not dict or "alg" not in fields:
        raise BuiltinError(f'{_NO_ALGORITHM}: jwsbb: header "alg" not found')
    if type(fields["alg"]) is not str:
        raise BuiltinError(f"{_NO_ALGORITHM}: it must be a string")
    return fields["alg"], fields["typ"] if type(fields.get("typ")) is str else "JWT"


@dataclass(frozen=True, slots=True)
class Constraints:
    keys: tuple[SigningKey, ...]
    algorithm: str
    issuer: str
    audience: str
    seconds: float

    def refused_claim(self, claims: Object) -> str | None:
        """The name of the first claim that does not meet them."""
        if self.issuer and claims.get("iss") != self.issuer:
            return "iss"
        # A token meant for someone is refused by a policy that names no audience.
        audience = claims.get("aud", "")
        if self.audience not in (audience if type(audience) is list else [audience]):
            return "aud"
        if "exp" in claims and self.seconds >= _time_claim(claims, "exp"):
            return "exp"
        return None if "nbf" not in claims or self.seconds >= _time_claim(claims, "nbf") else "nbf"


def read_constraints(given: Object, now_ns: int) -> Constraints:
    for name, value in sorted_items(given):
        if name in _TEXT_CONSTRAINTS:
            if type(value) is not str:
                raise BuiltinError(f"{name} constraint: must be a string")
        elif name != "time":
            shown = name if type(name) is str else rego_text(name)
            raise BuiltinError(f"unknown token validation constraint: {shown}")
    seconds = _seconds(given.get("time", now_ns))
    if "cert" in given:
        keys = verification_keys(given["cert"])
        if given.get("secret"):
            raise BuiltinError("duplicate key constraints")
    elif given.get("secret"):
        keys = (secret_key(given["secret"]),)
    else:
        raise BuiltinError("no key constraint")
    algorithm, issuer, audience = (given.get(name, "") for name in ("alg", "iss", "aud"))
    return Constraints(keys, algorithm, issuer, audience, seconds)


def _seconds(ns: Value) -> float:
    if type(ns) not in NUMBER_TYPES:
        raise BuiltinError("token time constraint: must be a number")
    if ns < 0:
        raise BuiltinError("token time constraint: must not be negative")
    if ns > math.nextafter(math.inf, 0):
        raise BuiltinError("token time constraint: too large")
    return float(ns) / 1e9


def _time_claim(claims: Object, name: str) -> float:
    claim: float = claims[name]
    if type(claim) not in NUMBER_TYPES:
        raise BuiltinError(f"{name} value must be a number")
    return claim


@cached(growth=16, max_bytes=16 * MIB)
def verification_keys(text: str) -> tuple[SigningKey, ...]:
    """The keys in a PEM certificate, a PEM public key, a JWK or a JWK set."""
    raw = string_bytes(text)
    if block := next(pem_blocks(raw), None):
        if block.end < len(raw):
            raise BuiltinError("extra data after a PEM certificate block")
        return (SigningKey(_pem_public_key(block)),)
    return tuple(key for key in jwk_keys(text) if key.algorithm in ("", *ALGORITHMS))


@cached(growth=16, max_bytes=16 * MIB)
def jwk_keys(text: str) -> tuple[SigningKey, ...]:
    """The keys in a JWK or a JWK set."""
    from regate.compat.crypto.jwk import signing_key

    try:
        document = _json_object(string_bytes(text))
        members = document.get("keys", [document])
        if type(members) is not list:
            raise BuiltinError('"keys" must be an array')
        return tuple(map(signing_key, members))
    except BuiltinError as error:
        raise BuiltinError(f"failed to parse a JWK key (set): {error}") from None


def _pem_public_key(block: PemBlock) -> object:
    from regate.compat.crypto.keys import load_public_key
    from regate.compat.x509.certificates import read_certificate

    try:
        if block.label == "CERTIFICATE":
            return read_certificate(block.content).public_key
        if block.label == "PUBLIC KEY":
            return load_public_key(block.content)
    except BuiltinError as error:
        raise BuiltinError(f"failed to parse a PEM {block.label.lower()}: {error}") from None
    raise BuiltinError("failed to extract a Key from the PEM certificate")
