"""Certificates and signing requests, in the shape that Go's structs have as JSON."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from regate.compat import JsonObject
from regate.compat.base64 import to_base64
from regate.compat.caches import MIB, cached
from regate.compat.crypto import der
from regate.compat.crypto.der import EXPLICIT, Node, dotted
from regate.compat.crypto.keys import RSA_PSS, load_public_key, public_key_fields
from regate.compat.errors import GoError
from regate.compat.time.instants import SECOND
from regate.compat.x509 import extensions

# Go's number for each algorithm, and its name in JWS where signatures by it are trusted.
_SIGNATURE_ALGORITHMS = {
    "1.2.840.113549.1.1.4": (2, ""),
    "1.2.840.113549.1.1.5": (3, ""),
    "1.3.14.3.2.29": (3, ""),
    "1.2.840.113549.1.1.11": (4, "RS256"),
    "1.2.840.113549.1.1.12": (5, "RS384"),
    "1.2.840.113549.1.1.13": (6, "RS512"),
    "1.2.840.10040.4.3": (7, ""),
    "2.16.840.1.101.3.4.3.2": (8, ""),
    "1.2.840.10045.4.1": (9, ""),
    "1.2.840.10045.4.3.2": (10, "ES256"),
    "1.2.840.10045.4.3.3": (11, "ES384"),
    "1.2.840.10045.4.3.4": (12, "ES512"),
    "1.3.101.112": (16, "EdDSA"),
}
_PSS_BY_HASH_AND_SALT = {
    ("2.16.840.1.101.3.4.2.1", 32): (13, "PS256"),
    ("2.16.840.1.101.3.4.2.2", 48): (14, "PS384"),
    ("2.16.840.1.101.3.4.2.3", 64): (15, "PS512"),
}
_DSA = 2
_KEY_ALGORITHMS = {
    "1.2.840.113549.1.1.1": 1,
    "1.2.840.10040.4.1": _DSA,
    "1.2.840.10045.2.1": 3,
    "1.3.101.112": 4,
}
_NAME_TEXTS = {"2.5.4.3": "CommonName", "2.5.4.5": "SerialNumber"}
_NAME_LISTS = {
    "2.5.4.6": "Country",
    "2.5.4.7": "Locality",
    "2.5.4.8": "Province",
    "2.5.4.9": "StreetAddress",
    "2.5.4.10": "Organization",
    "2.5.4.11": "OrganizationalUnit",
    "2.5.4.17": "PostalCode",
}
_EXTENSION_REQUEST = "1.2.840.113549.1.9.14"


@dataclass(frozen=True, slots=True, eq=False)
class Certificate:
    fields: JsonObject
    public_key: object  # None for an unknown or broken algorithm
    signed: bytes
    signature: bytes
    algorithm: str  # empty if unknown or broken
    not_before_ns: int
    not_after_ns: int

    def plain_fields(self) -> JsonObject:
        """Without the field that OPA adds to Go's."""
        return {name: value for name, value in self.fields.items() if name != "URIStrings"}


def read_certificates(concatenated: bytes) -> list[Certificate]:
    try:
        return [_certificate(node.raw) for node in der.nodes(concatenated)]
    except ValueError:
        raise GoError("x509: malformed certificate") from None


def read_certificate(raw: bytes) -> Certificate:
    certificates = read_certificates(raw)
    if len(certificates) != 1:
        raise GoError("x509: malformed certificate")
    return certificates[0]


def read_request(raw: bytes) -> JsonObject:
    try:
        return _request(der.only_node(raw))
    except ValueError:
        raise GoError("asn1: structure error: not a certificate request") from None


@cached(growth=16, max_bytes=16 * MIB)
def _certificate(raw: bytes) -> Certificate:
    whole = der.only_node(raw)
    signed, algorithm, signature = whole.children()
    parts, version = signed.children(), 1
    if parts and parts[0].tag == EXPLICIT:
        version += der.only_node(parts.pop(0).content).integer()
    serial, signed_algorithm, issuer, validity, subject, key_info, *optional = parts
    if version not in (1, 2, 3) or signed_algorithm != algorithm:
        raise ValueError("inconsistent")
    if serial.integer() < 0:
        raise GoError("x509: negative serial number")
    listed = next((part for part in optional if part.tag == EXPLICIT + 3 and version == 3), None)
    found = extensions.read_extensions(der.only_node(listed.content)) if listed else {}
    not_before, not_after = map(_time, validity.children())
    key, common = _common_fields(whole, subject, key_info)
    fields = {
        **common,
        **extensions.certificate_fields(found),
        "Version": version,
        "SerialNumber": serial.integer(),
        "RawTBSCertificate": to_base64(signed.raw),
        "RawIssuer": to_base64(issuer.raw),
        "Issuer": _name(issuer),
        "NotBefore": not_before.isoformat().replace("+00:00", "Z"),
        "NotAfter": not_after.isoformat().replace("+00:00", "Z"),
    }
    period = (int(instant.timestamp()) * SECOND for instant in (not_before, not_after))
    name = _signature_algorithm(algorithm)[1]
    return Certificate(fields, key, signed.raw, signature.bits(), name, *period)


def _request(whole: Node) -> JsonObject:
    signed, _, _ = whole.children()
    version, subject, key_info, attributes = signed.children()
    found: extensions.Extensions = {}
    shown: list[Any] = []
    for name, values in map(Node.children, attributes.children(EXPLICIT)):
        members = values.children(der.SET)
        if dotted(name.oid()) == _EXTENSION_REQUEST and members:
            found |= extensions.read_extensions(members[0])
        try:
            lists = [list(map(_type_and_value, member.children())) for member in members]
        except ValueError:
            continue  # Go shows only the attributes that are lists of pairs
        shown.append({"Type": list(name.oid()), "Value": lists})
    return {
        **_common_fields(whole, subject, key_info)[1],
        **extensions.request_fields(found),
        "Version": version.integer(),
        "RawTBSCertificateRequest": to_base64(signed.raw),
        "Attributes": shown or None,
    }


def _common_fields(whole: Node, subject: Node, key_info: Node) -> tuple[object, JsonObject]:
    _, algorithm, signature = whole.children()
    key_algorithm, _ = key_info.children()
    key_kind = _KEY_ALGORITHMS.get(_algorithm_name(key_algorithm), 0)
    key = load_public_key(key_info.raw) if key_kind not in (0, _DSA) else None
    return key, {
        "Raw": to_base64(whole.raw),
        "RawSubject": to_base64(subject.raw),
        "RawSubjectPublicKeyInfo": to_base64(key_info.raw),
        "Subject": _name(subject),
        "Signature": to_base64(signature.bits()),
        "SignatureAlgorithm": _signature_algorithm(algorithm)[0],
        "PublicKey": _dsa_fields(key_info) if key_kind == _DSA else public_key_fields(key),
        "PublicKeyAlgorithm": key_kind,
    }


def _dsa_fields(key_info: Node) -> JsonObject:
    """Shown but never used, so the library, which is dropping DSA, is not asked."""
    algorithm, bits = key_info.children()
    _, group = algorithm.children()
    numbers = map(Node.integer, [*group.children(), der.only_node(bits.bits())])
    return dict(zip("PQGY", numbers, strict=True))


def _algorithm_name(identifier: Node) -> str:
    name, *_ = identifier.children()
    return dotted(name.oid())


def _signature_algorithm(identifier: Node) -> tuple[int, str]:
    name = _algorithm_name(identifier)
    if name != RSA_PSS:
        return _SIGNATURE_ALGORITHMS.get(name, (0, ""))
    try:
        _, parameters = identifier.children()
        digest, mask, salt, *_ = (der.only_node(part.content) for part in parameters.children())
        _, mask_digest = mask.children()
        if _algorithm_name(mask_digest) == _algorithm_name(digest):
            return _PSS_BY_HASH_AND_SALT[_algorithm_name(digest), salt.integer()]
    except (ValueError, KeyError):
        pass
    return 0, ""


def _time(node: Node) -> datetime:
    text = node.content.decode("ascii")
    if node.tag == der.UTC_TIME:
        text = ("19" if text >= "50" else "20") + text
    elif node.tag != der.GENERALIZED_TIME:
        raise ValueError("not a time")
    has_seconds = text[12:13].isdigit()
    instant = datetime.strptime(text, "%Y%m%d%H%M%S%z" if has_seconds else "%Y%m%d%H%M%z")
    return instant if instant.utcoffset() else instant.replace(tzinfo=UTC)


def _name(node: Node) -> JsonObject:
    fields: JsonObject = dict.fromkeys(_NAME_TEXTS.values(), "")
    fields |= dict.fromkeys([*_NAME_LISTS.values(), "ExtraNames"])
    names = []
    for group in node.children():
        for kind, value in map(Node.children, group.children(der.SET)):
            names.append({"Type": list(kind.oid()), "Value": value.text()})
            if field := _NAME_TEXTS.get(dotted(kind.oid())):
                fields[field] = value.text()
            elif field := _NAME_LISTS.get(dotted(kind.oid())):
                fields[field] = fields[field] or []
                fields[field].append(value.text())
    return fields | {"Names": names or None}


def _type_and_value(pair: Node) -> JsonObject:
    kind, node, *_ = pair.children()
    value: Any = None
    if node.tag in der.TEXT_ENCODINGS:
        value = node.text()
    elif node.tag == der.OCTET_STRING:
        value = to_base64(node.content)
    elif node.tag == der.BOOLEAN:
        value = node.boolean()
    elif node.tag == der.INTEGER:
        value = node.integer()
    return {"Type": list(kind.oid()), "Value": value}
