"""Public and private keys: loading them, and their shapes in Go's JSON."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cryptography.exceptions import InternalError, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa, x25519

from regate.compat.base64 import to_base64
from regate.compat.crypto.der import INTEGER, OCTET_STRING, SEQUENCE, Node, dotted, nodes
from regate.compat.errors import GoError, UnsupportedError
from regate.compat.pem import PemBlock

PrivateKey = (
    rsa.RSAPrivateKey
    | ec.EllipticCurvePrivateKey
    | ed25519.Ed25519PrivateKey
    | x25519.X25519PrivateKey
)
_EllipticKey = ec.EllipticCurvePublicKey | ec.EllipticCurvePrivateKey

CURVES: dict[str, ec.EllipticCurve] = {
    "P-224": ec.SECP224R1(),
    "P-256": ec.SECP256R1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
}
CURVE_NAMES = {curve.name: name for name, curve in CURVES.items()}
PRIVATE_KEY_LABELS = ("PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY")
RSA_PSS = "1.2.840.113549.1.1.10"
MIN_RSA_BITS = 1024  # Go neither signs nor verifies with less


@contextmanager
def reading(complaint: str) -> Iterator[None]:
    """Turn what the library raises for unusable material into a built-in's error."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, UnsupportedAlgorithm, InternalError):
        raise GoError(complaint) from None


def load_public_key(der: bytes) -> object:
    """The key in a DER SubjectPublicKeyInfo."""
    _check_kind(der)
    with reading("x509: malformed or unsupported public key"):
        key = serialization.load_der_public_key(der)
    _check_curve(key)
    return key


def load_private_key(block: PemBlock) -> PrivateKey:
    """A key to describe, never to sign with: its primes are not tested, which takes long."""
    _check_kind(block.content)
    with reading("x509: failed to parse private key"):
        key = serialization.load_der_private_key(
            block.content, None, unsafe_skip_rsa_key_validation=True
        )
    if not isinstance(key, PrivateKey):
        raise GoError("x509: private key with an unknown algorithm")
    if isinstance(key, rsa.RSAPrivateKey):
        numbers = key.private_numbers()
        if numbers.p * numbers.q != numbers.public_numbers.n:
            raise GoError("crypto/rsa: invalid modulus")
    _check_curve(key)
    return key


def public_key_fields(key: object) -> Any:
    if isinstance(key, rsa.RSAPublicKey):
        return {"N": key.public_numbers().n, "E": key.public_numbers().e}
    if isinstance(key, ec.EllipticCurvePublicKey):
        return {"Curve": {}, "X": key.public_numbers().x, "Y": key.public_numbers().y}
    if isinstance(key, ed25519.Ed25519PublicKey):
        return to_base64(key.public_bytes_raw())
    return None


def private_key_fields(key: PrivateKey) -> Any:
    if isinstance(key, rsa.RSAPrivateKey):
        numbers = key.private_numbers()
        return public_key_fields(key.public_key()) | {
            "D": numbers.d,
            "Primes": [numbers.p, numbers.q],
            "Precomputed": {
                "Dp": numbers.dmp1,
                "Dq": numbers.dmq1,
                "Qinv": numbers.iqmp,
                "CRTValues": [],
            },
        }
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return public_key_fields(key.public_key()) | {"D": key.private_numbers().private_value}
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return to_base64(key.private_bytes_raw() + key.public_key().public_bytes_raw())
    return {}


def _check_kind(der: bytes) -> None:
    """The library takes an RSA-PSS key, which Go refuses, and refuses more primes than two."""
    with suppress(ValueError, StopIteration):  # the library says what is malformed
        key = next(nodes(der))
        _check_primes(key)
        parts = key.children()
        tags = [part.tag for part in parts]
        algorithm = next(nodes(parts[tags.index(SEQUENCE)].content))
        if dotted(algorithm.oid()) == RSA_PSS:
            raise GoError("x509: a key of type RSA-PSS is not supported")
        if tags[:3] == [INTEGER, SEQUENCE, OCTET_STRING]:  # PKCS #8, around the key itself
            _check_primes(next(nodes(parts[2].content)))


def _check_primes(key: Node) -> None:
    if [part.tag for part in key.children()] == [INTEGER] * 9 + [SEQUENCE]:
        raise UnsupportedError("an RSA key of more than two primes is not supported")


def _check_curve(key: object) -> None:
    if isinstance(key, _EllipticKey) and key.curve.name not in CURVE_NAMES:
        raise GoError("x509: unsupported elliptic curve")
