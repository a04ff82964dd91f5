"""JSON Web Keys (RFC 7517), read and written."""

import re
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, x25519

from regate.compat import JsonObject
from regate.compat.base64 import from_base64url, to_base64url
from regate.compat.crypto.jws import ALGORITHMS, SigningKey
from regate.compat.crypto.keys import CURVE_NAMES, CURVES, PrivateKey, reading
from regate.compat.errors import GoError, UnsupportedError
from regate.compat.strings import string_bytes

_MAX_RSA_BYTES = 16_384 // 8
# Registered for other purposes. A set may hold such keys beside those that sign.
_OTHER_ALGORITHMS = re.compile(
    r"none|dir|ES256K|Ed25519|RSA1_5|RSA-OAEP(-(256|384|512))?|ECDH-ES"
    r"|(ECDH-ES\+|PBES2-HS(256|384|512)\+)?A(128|192|256)KW"
    r"|A(128|192|256)(GCM|GCMKW|CBC-HS(256|384|512))"
)


def _key_from_jwk(jwk: JsonObject) -> object:
    """The secret's bytes, a public key, or a private key if the JWK has `d`."""
    kind = jwk.get("kty")
    with reading(f"invalid {kind} key"):
        if kind == "oct":
            return _bytes(jwk, "k")
        if kind == "RSA":
            return _rsa_key(jwk)
        if kind == "EC":
            return _elliptic_key(jwk)
        if kind == "OKP":
            return _edwards_key(jwk)
    raise GoError(f"invalid key type from JSON ({kind})")


def jwk_from_key(key: PrivateKey) -> JsonObject:
    if isinstance(key, rsa.RSAPrivateKey):
        secret = key.private_numbers()
        numbers = {"n": secret.public_numbers.n, "e": secret.public_numbers.e, "d": secret.d}
        numbers |= {"p": secret.p, "q": secret.q}
        numbers |= {"dp": secret.dmp1, "dq": secret.dmq1, "qi": secret.iqmp}
        return {"kty": "RSA"} | {name: _encode(n, n.bit_length()) for name, n in numbers.items()}
    if isinstance(key, ec.EllipticCurvePrivateKey):
        point = key.public_key().public_numbers()
        numbers = {"x": point.x, "y": point.y, "d": key.private_numbers().private_value}
        fields = {name: _encode(number, key.key_size) for name, number in numbers.items()}
        return {"kty": "EC", "crv": CURVE_NAMES[key.curve.name]} | fields
    return {
        "kty": "OKP",
        "crv": "Ed25519" if isinstance(key, ed25519.Ed25519PrivateKey) else "X25519",
        "x": to_base64url(key.public_key().public_bytes_raw()),
        "d": to_base64url(key.private_bytes_raw()),
    }


def _rsa_key(jwk: JsonObject) -> object:
    public = rsa.RSAPublicNumbers(_number(jwk, "e"), _number(jwk, "n"))
    if "d" not in jwk:
        return public.public_key()
    d, p, q = (_number(jwk, name) for name in "dpq")
    factors = rsa.rsa_crt_dmp1(d, p), rsa.rsa_crt_dmq1(d, q), rsa.rsa_crt_iqmp(p, q)
    return rsa.RSAPrivateNumbers(p, q, d, *factors, public).private_key()


def _elliptic_key(jwk: JsonObject) -> object:
    if jwk.get("crv") not in ("P-256", "P-384", "P-521"):
        raise GoError("invalid elliptic curve")
    curve = CURVES[jwk["crv"]]
    public = ec.EllipticCurvePublicNumbers(_number(jwk, "x"), _number(jwk, "y"), curve)
    if "d" not in jwk:
        return public.public_key()
    return ec.EllipticCurvePrivateNumbers(_number(jwk, "d"), public).private_key()


def _edwards_key(jwk: JsonObject) -> object:
    if jwk.get("crv") == "X25519":  # never signs, but may sit in a set beside keys that do
        return x25519.X25519PublicKey.from_public_bytes(_bytes(jwk, "x"))
    if jwk.get("crv") != "Ed25519":
        raise GoError("invalid elliptic curve")
    public = ed25519.Ed25519PublicKey.from_public_bytes(_bytes(jwk, "x"))
    if "d" not in jwk:
        return public
    private = ed25519.Ed25519PrivateKey.from_private_bytes(_bytes(jwk, "d"))
    if private.public_key() != public:
        raise GoError("invalid x value given d value")
    return private


def _bytes(jwk: JsonObject, name: str) -> bytes:
    text = jwk.get(name)
    # Key servers use either base64 alphabet.
    raw = type(text) is str and from_base64url(
        string_bytes(text.replace("+", "-").replace("/", "_"))
    )
    if not raw:
        raise GoError(f'missing "{name}" field')
    return raw


def _number(jwk: JsonObject, name: str) -> int:
    raw = _bytes(jwk, name).lstrip(b"\0")
    if len(raw) > _MAX_RSA_BYTES:
        raise UnsupportedError(
            f'"{name}" of a JSON Web Key is longer than {8 * _MAX_RSA_BYTES} bits'
        )
    return int.from_bytes(raw)


def _encode(number: int, bits: int) -> str:
    return to_base64url(number.to_bytes((bits + 7) // 8))


def signing_key(jwk: Any) -> SigningKey:
    if type(jwk) is not dict:
        raise GoError("a key must be an object")
    for name in ("kty", "alg", "kid"):
        if type(jwk.get(name, "")) is not str:
            raise GoError(f'"{name}" must be a string')
    algorithm = jwk.get("alg", "")
    if "alg" in jwk and algorithm not in ALGORITHMS and not _OTHER_ALGORITHMS.fullmatch(algorithm):
        raise GoError(f"invalid key algorithm {algorithm}")
    return SigningKey(_key_from_jwk(jwk), algorithm, jwk.get("kid", ""))
