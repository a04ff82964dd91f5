"""X.509 extensions, read into the fields of Go's `x509.Certificate`.

Malformed content raises `ValueError`.
"""

from collections.abc import Callable
from typing import Any

from regate.compat import JsonObject
from regate.compat.base64 import to_base64
from regate.compat.crypto import der
from regate.compat.crypto.der import EXPLICIT, IMPLICIT, Node, Oid, dotted
from regate.compat.ip import unmapped_address
from regate.compat.url import Url, parse_url

SUBJECT_ALT_NAME = (2, 5, 29, 17)
NAME_CONSTRAINTS = (2, 5, 29, 30)
EMAIL, DNS, URI, IP = IMPLICIT + 1, IMPLICIT + 2, IMPLICIT + 6, IMPLICIT + 7
CONSTRAINT_FIELDS = {DNS: "DNSDomains", IP: "IPRanges", EMAIL: "EmailAddresses", URI: "URIDomains"}
# In the order of Go's numbers for them.
EXTENDED_KEY_USAGES = {
    "2.5.29.37.0": "Any",
    "1.3.6.1.5.5.7.3.1": "ServerAuth",
    "1.3.6.1.5.5.7.3.2": "ClientAuth",
    "1.3.6.1.5.5.7.3.3": "CodeSigning",
    "1.3.6.1.5.5.7.3.4": "EmailProtection",
    "1.3.6.1.5.5.7.3.5": "IPSECEndSystem",
    "1.3.6.1.5.5.7.3.6": "IPSECTunnel",
    "1.3.6.1.5.5.7.3.7": "IPSECUser",
    "1.3.6.1.5.5.7.3.8": "TimeStamping",
    "1.3.6.1.5.5.7.3.9": "OCSPSigning",
    "1.3.6.1.4.1.311.10.3.3": "MicrosoftServerGatedCrypto",
    "2.16.840.1.113730.4.1": "NetscapeServerGatedCrypto",
    "1.3.6.1.4.1.311.2.1.22": "MicrosoftCommercialCodeSigning",
    "1.3.6.1.4.1.311.61.1.1": "MicrosoftKernelCodeSigning",
}

_USAGE_NUMBERS = {oid: number for number, oid in enumerate(EXTENDED_KEY_USAGES)}
_ACCESS_FIELDS = {"1.3.6.1.5.5.7.48.1": "OCSPServer", "1.3.6.1.5.5.7.48.2": "IssuingCertificateURL"}
_NEVER_CRITICAL = {(2, 5, 29, 14), (2, 5, 29, 35), (1, 3, 6, 1, 5, 5, 7, 1, 1)}
SKIP_COUNTS = ("RequireExplicitPolicy", "InhibitPolicyMapping", "InhibitAnyPolicy")
_ALT_NAME_FIELDS = ("DNSNames", "EmailAddresses", "IPAddresses", "URIs", "URIStrings")
_DEFAULTS: JsonObject = {
    **dict.fromkeys(["KeyUsage", "MaxPathLen", *SKIP_COUNTS], 0),
    **{f"{name}Zero": False for name in ("MaxPathLen", *SKIP_COUNTS)},
    **dict.fromkeys(["BasicConstraintsValid", "IsCA", "PermittedDNSDomainsCritical"], False),
    **dict.fromkeys(["SubjectKeyId", "AuthorityKeyId", "ExtKeyUsage", "UnknownExtKeyUsage"]),
    **dict.fromkeys(["Policies", "PolicyIdentifiers", "PolicyMappings", "CRLDistributionPoints"]),
    **dict.fromkeys([*_ALT_NAME_FIELDS, *_ACCESS_FIELDS.values()]),
    **dict.fromkeys(f"Permitted{name}" for name in CONSTRAINT_FIELDS.values()),
    **dict.fromkeys(f"Excluded{name}" for name in CONSTRAINT_FIELDS.values()),
}

Extensions = dict[Oid, tuple[bool, bytes]]  # whether it is critical, and its content


def read_extensions(sequence: Node) -> Extensions:
    extensions: Extensions = {}
    for extension in sequence.children():
        name, *flags, value = extension.children()
        if name.oid() in extensions or len(flags) > 1:
            raise ValueError("duplicate extension")
        extensions[name.oid()] = (any(map(Node.boolean, flags)), value.expect(der.OCTET_STRING))
    return extensions


def certificate_fields(extensions: Extensions) -> JsonObject:
    fields = _DEFAULTS | _raw_fields(extensions)
    unhandled = []
    for oid, (critical, content) in extensions.items():
        if critical and oid in _NEVER_CRITICAL:
            raise ValueError("an extension is incorrectly marked critical")
        found = _READERS[oid](der.only_node(content)) if oid in _READERS else {"unhandled": True}
        if found.pop("unhandled", False) and critical:
            unhandled.append(list(oid))
        fields |= found
        if oid == NAME_CONSTRAINTS:
            fields["PermittedDNSDomainsCritical"] = critical
    return fields | {"UnhandledCriticalExtensions": unhandled or None}


def request_fields(extensions: Extensions) -> JsonObject:
    names = {}
    if SUBJECT_ALT_NAME in extensions:
        names = _alt_names(der.only_node(extensions[SUBJECT_ALT_NAME][1]))
    return _raw_fields(extensions) | {name: names.get(name) for name in _ALT_NAME_FIELDS[:-1]}


def _raw_fields(extensions: Extensions) -> JsonObject:
    listed = [
        {"Id": list(oid), "Critical": critical, "Value": to_base64(content)}
        for oid, (critical, content) in extensions.items()
    ]
    return {"Extensions": listed or None, "ExtraExtensions": None}


def _texts(names: list[Node], tag: int) -> list[str]:
    return [name.content.decode("ascii") for name in names if name.tag == tag]


def _ip_text(packed: bytes) -> str:
    return str(unmapped_address(packed))


def _uri(text: str) -> Url:
    uri = parse_url(text)
    if uri.host and not all(uri.host.split(".")):
        raise ValueError("invalid domain in a URI")
    return uri


def _alt_names(node: Node) -> JsonObject:
    names = node.children()
    uris = [_uri(text) for text in _texts(names, URI)]
    fields: JsonObject = {
        "DNSNames": _texts(names, DNS) or None,
        "EmailAddresses": _texts(names, EMAIL) or None,
        "IPAddresses": [_ip_text(name.content) for name in names if name.tag == IP] or None,
        "URIs": [uri.go_fields() for uri in uris] or None,
        "URIStrings": [str(uri) for uri in uris] or None,
    }
    return fields | {"unhandled": not any(fields.values())}


def _key_usage(node: Node) -> JsonObject:
    bits = int.from_bytes(node.bits()[:2].ljust(2, b"\0"))
    return {"KeyUsage": sum(1 << place for place in range(9) if bits & 0x8000 >> place)}


def _extended_key_usage(node: Node) -> JsonObject:
    oids = [usage.oid() for usage in node.children()]
    known = [_USAGE_NUMBERS[name] for name in map(dotted, oids) if name in _USAGE_NUMBERS]
    unknown = [list(oid) for oid in oids if dotted(oid) not in _USAGE_NUMBERS]
    return {"ExtKeyUsage": known or None, "UnknownExtKeyUsage": unknown or None}


def _count(field: str, node: Node, tag: int = der.INTEGER) -> JsonObject:
    count = node.integer(tag)
    if count < 0:
        raise ValueError("negative count")
    return {field: count, f"{field}Zero": count == 0}


def _basic_constraints(node: Node) -> JsonObject:
    parts = node.by_tag()
    is_ca = der.BOOLEAN in parts and parts[der.BOOLEAN].boolean()
    limit = _count("MaxPathLen", parts[der.INTEGER]) if der.INTEGER in parts else {"MaxPathLen": -1}
    return {"BasicConstraintsValid": True, "IsCA": is_ca} | limit


def _ip_range(packed: bytes) -> JsonObject:
    address, mask = packed[: len(packed) // 2], packed[len(packed) // 2 :]
    if len(packed) not in (8, 32) or "01" in "".join(f"{byte:08b}" for byte in mask):
        raise ValueError("invalid IP constraint")
    return {"IP": _ip_text(address), "Mask": to_base64(mask)}


def _name_constraints(node: Node) -> JsonObject:
    fields: JsonObject = {}
    for subtrees in node.children():
        side = {EXPLICIT: "Permitted", EXPLICIT + 1: "Excluded"}.get(subtrees.tag)
        if not side:
            raise ValueError("invalid name constraints")
        for subtree in subtrees.children(subtrees.tag):
            base, *_ = subtree.children()
            if base.tag in CONSTRAINT_FIELDS:
                entry = _ip_range(base.content) if base.tag == IP else base.content.decode("ascii")
                fields.setdefault(side + CONSTRAINT_FIELDS[base.tag], []).append(entry)
            else:
                fields["unhandled"] = True
    if not fields:
        raise ValueError("empty name constraints")
    return fields


def _distribution_points(node: Node) -> JsonObject:
    urls: list[Any] = []
    for point in node.children():
        if name := point.by_tag().get(EXPLICIT):
            urls += _texts(der.only_node(name.content).children(EXPLICIT), URI)
    return {"CRLDistributionPoints": urls or None}


def _authority_key(node: Node) -> JsonObject:
    identifier = node.by_tag().get(IMPLICIT)
    return {"AuthorityKeyId": to_base64(identifier.content)} if identifier else {}


def _authority_access(node: Node) -> JsonObject:
    fields: JsonObject = {}
    for method, location in map(Node.children, node.children()):
        if (field := _ACCESS_FIELDS.get(dotted(method.oid()))) and location.tag == URI:
            fields.setdefault(field, []).append(location.content.decode(errors="replace"))
    return fields


def _policies(node: Node) -> JsonObject:
    oids = [name.oid() for name, *_ in map(Node.children, node.children())]
    if len(set(oids)) < len(oids):
        raise ValueError("duplicate policy")
    small = [list(oid) for oid in oids if max(oid) < 2**31]
    return {"Policies": list(map(dotted, oids)) or None, "PolicyIdentifiers": small}


def _policy_mappings(node: Node) -> JsonObject:
    mappings = [
        {"IssuerDomainPolicy": dotted(issuer.oid()), "SubjectDomainPolicy": dotted(subject.oid())}
        for issuer, subject in map(Node.children, node.children())
    ]
    return {"PolicyMappings": mappings or None}


def _policy_constraints(node: Node) -> JsonObject:
    fields: JsonObject = {}
    for tag, count in node.by_tag().items():
        if tag in (IMPLICIT, IMPLICIT + 1):
            fields |= _count(SKIP_COUNTS[tag - IMPLICIT], count, tag)
    return fields


_READERS: dict[Oid, Callable[[Node], JsonObject]] = {
    (2, 5, 29, 14): lambda node: {"SubjectKeyId": to_base64(node.expect(der.OCTET_STRING))},
    (2, 5, 29, 15): _key_usage,
    SUBJECT_ALT_NAME: _alt_names,
    (2, 5, 29, 19): _basic_constraints,
    NAME_CONSTRAINTS: _name_constraints,
    (2, 5, 29, 31): _distribution_points,
    (2, 5, 29, 32): _policies,
    (2, 5, 29, 33): _policy_mappings,
    (2, 5, 29, 35): _authority_key,
    (2, 5, 29, 36): _policy_constraints,
    (2, 5, 29, 37): _extended_key_usage,
    (2, 5, 29, 54): lambda node: _count("InhibitAnyPolicy", node),
    (1, 3, 6, 1, 5, 5, 7, 1, 1): _authority_access,
}
