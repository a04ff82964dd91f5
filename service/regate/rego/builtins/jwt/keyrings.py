"""Keys from the text that a policy gives. Parsed keys are kept: the same text comes every time."""

import re

from regate.rego.builtins.crypto.armour import PemBlock, pem_blocks
from regate.rego.builtins.jwt.jws import ALGORITHMS, SigningKey, json_object
from regate.rego.errors import BuiltinError
from regate.rego.runtime.shared_cache import cache_parsed
from regate.rego.values import Value, string_bytes

# Registered for other purposes. A set may hold such keys beside those that sign.
_OTHER_ALGORITHMS = re.compile(
    r"none|dir|ES256K|Ed25519|RSA1_5|RSA-OAEP(-(256|384|512))?|ECDH-ES"
    r"|(ECDH-ES\+|PBES2-HS(256|384|512)\+)?A(128|192|256)KW"
    r"|A(128|192|256)(GCM|GCMKW|CBC-HS(256|384|512))"
)


@cache_parsed
def verification_keys(text: str) -> tuple[SigningKey, ...]:
    """From a PEM certificate, a PEM public key, a JWK or a JWK set."""
    raw = string_bytes(text)
    if block := next(pem_blocks(raw), None):
        if block.end < len(raw):
            raise BuiltinError("extra data after a PEM certificate block")
        return (SigningKey(_pem_public_key(block)),)
    return tuple(key for key in jwk_keys(text) if key.algorithm in ("", *ALGORITHMS))


@cache_parsed
def jwk_keys(text: str) -> tuple[SigningKey, ...]:
    """From a JWK or a JWK set."""
    try:
        document = json_object(string_bytes(text))
        members = document.get("keys", [document])
        if type(members) is not list:
            raise BuiltinError('"keys" must be an array')
        return tuple(map(_jwk_key, members))
    except BuiltinError as error:
        raise BuiltinError(f"failed to parse a JWK key (set): {error}") from None


def _pem_public_key(block: PemBlock) -> object:
    from regate.rego.builtins.crypto.certificates import read_certificate
    from regate.rego.builtins.crypto.keys import load_public_key

    try:
        if block.label == "CERTIFICATE":
            return read_certificate(block.content).public_key
        if block.label == "PUBLIC KEY":
            return load_public_key(block.content)
    except BuiltinError as error:
        raise BuiltinError(f"failed to parse a PEM {block.label.lower()}: {error}") from None
    raise BuiltinError("failed to extract a Key from the PEM certificate")


def _jwk_key(jwk: Value) -> SigningKey:
    from regate.rego.builtins.crypto.jwk import key_from_jwk

    if type(jwk) is not dict:
        raise BuiltinError("a key must be an object")
    for name in ("kty", "alg", "kid"):
        if type(jwk.get(name, "")) is not str:
            raise BuiltinError(f'"{name}" must be a string')
    algorithm = jwk.get("alg", "")
    if "alg" in jwk and algorithm not in ALGORITHMS and not _OTHER_ALGORITHMS.fullmatch(algorithm):
        raise BuiltinError(f"invalid key algorithm {algorithm}")
    return SigningKey(key_from_jwk(jwk), algorithm, jwk.get("kid", ""))
