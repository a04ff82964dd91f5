"""The `crypto.*` built-ins. Keys and certificates come as PEM, or as PEM or DER in base64.

`cryptography` is slow to import, so the modules that need it load on first use.
"""

import hashlib
import hmac
from contextlib import suppress
from typing import TYPE_CHECKING

from regate.compat.base64 import from_base64, to_base64
from regate.compat.numbers import INT64
from regate.compat.pem import PemBlock, pem_blocks
from regate.rego.builtins.operands import elements
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import NUMBER_TYPES, Array, Object, Value, sorted_items, string_bytes

if TYPE_CHECKING:
    from regate.compat.crypto.keys import PrivateKey
    from regate.compat.x509.certificates import Certificate
    from regate.compat.x509.chains import Requirements

_PEM_START = b"-----BEGIN"


def _declare_digest(name: str) -> None:
    @builtin(f"crypto.{name}")
    def digest(text: str) -> str:
        return hashlib.new(name, string_bytes(text), usedforsecurity=False).hexdigest()


def _declare_hmac(name: str) -> None:
    @builtin(f"crypto.hmac.{name}")
    def keyed_digest(message: str, key: str) -> str:
        return hmac.digest(string_bytes(key), string_bytes(message), name).hex()


for _name in ("md5", "sha1", "sha256"):
    _declare_digest(_name)
for _name in ("md5", "sha1", "sha256", "sha512"):
    _declare_hmac(_name)


@builtin("crypto.hmac.equal")
def hmac_equal(first: str, second: str) -> bool:
    return hmac.compare_digest(string_bytes(first), string_bytes(second))


@builtin("crypto.x509.parse_certificates")
def parse_certificates(text: str) -> list[Object]:
    return [certificate.fields for certificate in _certificates(text)]


# These two read the clock, so their results must not outlive a decision.
@builtin("crypto.x509.parse_and_verify_certificates", nondeterministic=True)
def parse_and_verify(context: Context, text: str) -> Array:
    chain = _verified_chain(context, text, {})
    return [bool(chain), [certificate.fields for certificate in chain]]


@builtin("crypto.x509.parse_and_verify_certificates_with_options", nondeterministic=True)
def parse_and_verify_with_options(context: Context, text: str, options: Object) -> Array:
    chain = _verified_chain(context, text, options)
    return [bool(chain), [certificate.plain_fields() for certificate in chain]]


@builtin("crypto.x509.parse_certificate_request")
def parse_certificate_request(text: str) -> Object:
    from regate.compat.x509.certificates import read_request

    raw = _unwrapped(text, b"-----BEGIN CERTIFICATE REQUEST-----")
    block = next(pem_blocks(raw), None)
    if block and block.label != "CERTIFICATE REQUEST":
        raise BuiltinError("invalid PEM-encoded certificate signing request")
    return read_request(block.content if block else raw)


@builtin("crypto.x509.parse_keypair")
def parse_keypair(certificate: str, key: str) -> Object:
    from regate.compat.crypto.keys import load_private_key, private_key_fields
    from regate.compat.x509.certificates import read_certificate

    chain = _blocks_of_kind(certificate, "CERTIFICATE", "certificate")
    private_key = load_private_key(_blocks_of_kind(key, "PRIVATE KEY", "key")[0])
    leaf = read_certificate(chain[0].content)
    if private_key.public_key() != leaf.public_key:
        raise BuiltinError("tls: private key does not match public key")
    return {
        "Certificate": [to_base64(block.content) for block in chain],
        "Leaf": leaf.plain_fields(),
        "PrivateKey": private_key_fields(private_key),
        "OCSPStaple": None,
        "SignedCertificateTimestamps": None,
        "SupportedSignatureAlgorithms": None,
    }


@builtin("crypto.x509.parse_rsa_private_key")
def parse_rsa_private_key(text: str) -> Object | None:
    """The first key as a JWK. Despite the name, it may be of any kind."""
    from regate.compat.crypto.jwk import jwk_from_key

    if not text:
        raise BuiltinError("input PEM data was empty")
    keys = _private_keys(_unwrapped(text))
    return jwk_from_key(keys[0]) if keys else None


@builtin("crypto.parse_private_keys")
def parse_private_keys(text: str) -> Array | None:
    from regate.compat.crypto.keys import private_key_fields

    return list(map(private_key_fields, _private_keys(string_bytes(text)))) if text else None


def _unwrapped(text: str, start: bytes = _PEM_START) -> bytes:
    raw = string_bytes(text)
    return raw if raw.startswith(start) else from_base64(raw)


def _certificates(text: str) -> list["Certificate"]:
    from regate.compat.x509.certificates import read_certificates

    raw = _unwrapped(text)
    if not raw.startswith(_PEM_START):
        return read_certificates(raw)
    blocks = list(pem_blocks(raw))
    for block in blocks:
        if block.label != "CERTIFICATE":
            raise BuiltinError(f"PEM block type is '{block.label}', expected CERTIFICATE")
    return read_certificates(b"".join(block.content for block in blocks))


def _verified_chain(context: Context, text: str, options: Object) -> list["Certificate"]:
    from regate.compat.x509.chains import find_chain

    try:
        certificates = _certificates(text)
    except BuiltinError:
        return []
    return find_chain(certificates, _read_requirements(options, context.now_ns())) or []


def _blocks_of_kind(text: str, label: str, what: str) -> list[PemBlock]:
    raw = _unwrapped(text)
    if not raw.startswith(_PEM_START):
        return [PemBlock(label, raw, len(raw))]
    blocks = [block for block in pem_blocks(raw) if f" {block.label}".endswith(f" {label}")]
    if not blocks:
        raise BuiltinError(f"tls: failed to find {label} PEM data in {what} input")
    return blocks


def _private_keys(raw: bytes) -> list["PrivateKey"]:
    from regate.compat.crypto.keys import PRIVATE_KEY_LABELS, load_private_key

    with suppress(BuiltinError):
        raw = from_base64(raw)
    return [
        load_private_key(block) for block in pem_blocks(raw) if block.label in PRIVATE_KEY_LABELS
    ]


def _read_requirements(options: Object, now_ns: int) -> "Requirements":
    from regate.compat.x509.chains import Requirements

    requirements = Requirements(now_ns)
    for name, value in sorted_items(options):
        if name == "DNSName":
            if type(value) is not str:
                raise BuiltinError("'DNSName' should be a string")
            requirements.host = value.strip('"')
        elif name in ("CurrentTime", "MaxConstraintComparisons"):
            if type(value) not in NUMBER_TYPES:
                raise BuiltinError(f"'{name}' should be a number")
            if type(value) is not int or value not in INT64:
                raise BuiltinError(f"'{name}' should be a valid int64 number")
            if name == "CurrentTime":
                requirements.time_ns = value
        elif name == "KeyUsages":
            requirements.usages = _read_usages(value) or requirements.usages
        elif type(name) is str:
            raise BuiltinError("invalid key option")
    return requirements


def _read_usages(value: Value) -> frozenset[int]:
    from regate.compat.x509.chains import USAGES

    if type(value) not in (list, frozenset):
        raise BuiltinError("'KeyUsages' should be an Array or Set")
    names = [name.strip('"') for name in elements(value) if type(name) is str]
    if unknown := [name for name in names if name not in USAGES]:
        raise BuiltinError(f"invalid entries for 'KeyUsages' found: [{' '.join(unknown)}]")
    return frozenset(USAGES[name] for name in names)
