"""Public-key signatures, by the names that JWS gives their algorithms.

A key of another family than the algorithm's never signs or verifies.
"""

from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)

from regate.compat.crypto.keys import MIN_RSA_BITS, PrivateKey, reading
from regate.compat.errors import GoError

_HASHES = {"256": hashes.SHA256(), "384": hashes.SHA384(), "512": hashes.SHA512()}


def sign(key: object, algorithm: str, message: bytes) -> bytes:
    """An ECDSA signature comes as JWS has it."""
    if not isinstance(key, PrivateKey) or (scheme := _scheme(key.public_key(), algorithm)) is None:
        raise GoError(f"invalid key type: {algorithm} needs a private key of its own kind")
    signer: Any = key
    with reading(f"the key cannot sign with {algorithm}"):
        signature: bytes = signer.sign(message, *scheme)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return side_by_side(signature, _half_size(key))
    return signature


def side_by_side(der: bytes, half_size: int) -> bytes:
    """An ECDSA signature in DER, as JWS has it: `r` and `s`, each of that many bytes."""
    return b"".join(half.to_bytes(half_size) for half in decode_dss_signature(der))


def verify_jws(key: object, algorithm: str, message: bytes, signature: bytes, lax: bool) -> bool:
    """`lax` takes any salt length in PSS and any width in ECDSA, but no private key."""
    if isinstance(key, PrivateKey) and not lax:
        key = key.public_key()
    if isinstance(key, ec.EllipticCurvePublicKey):
        if len(signature) != 2 * _half_size(key) and not lax:
            return False
        half = len(signature) // 2
        r, s = int.from_bytes(signature[:half]), int.from_bytes(signature[half:])
        signature = encode_dss_signature(r, s)
    return verify(key, algorithm, message, signature, any_salt=lax)


def verify(
    key: Any, algorithm: str, message: bytes, signature: bytes, *, any_salt: bool = False
) -> bool:
    """An ECDSA signature is in DER, as X.509 has it."""
    scheme = _scheme(key, algorithm, any_salt)
    if scheme is None:
        return False
    if isinstance(key, rsa.RSAPublicKey) and len(signature) != (key.key_size + 7) // 8:
        return False
    try:
        key.verify(signature, message, *scheme)
    except (InvalidSignature, ValueError):
        return False
    return True


def _scheme(key: object, algorithm: str, any_salt: bool = False) -> tuple[object, ...] | None:
    """The library's arguments after the message. None if key and algorithm do not go together."""
    if algorithm == "EdDSA":
        return () if isinstance(key, ed25519.Ed25519PublicKey) else None
    family, digest = algorithm[:2], _HASHES.get(algorithm[2:])
    if digest is None:
        return None
    if family == "ES" and isinstance(key, ec.EllipticCurvePublicKey):
        return (ec.ECDSA(digest),)
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= MIN_RSA_BITS:
        if family == "RS":
            return padding.PKCS1v15(), digest
        if family == "PS":
            salt = padding.PSS.AUTO if any_salt else digest.digest_size
            return padding.PSS(padding.MGF1(digest), salt), digest
    return None


def _half_size(key: ec.EllipticCurvePublicKey | ec.EllipticCurvePrivateKey) -> int:
    return (key.key_size + 7) // 8
