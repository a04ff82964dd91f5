"""Path validation (RFC 5280) by Go's rules.

The verifier in `cryptography` follows the rules of the public web, and refuses many private
chains that OPA accepts.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from regate.compat import JsonObject
from regate.compat.crypto.signatures import verify
from regate.compat.ip import unmapped_address
from regate.compat.url import parse_url
from regate.compat.x509.certificates import Certificate
from regate.compat.x509.extensions import EXTENDED_KEY_USAGES, SKIP_COUNTS

USAGES = {f"KeyUsage{name}": number for number, name in enumerate(EXTENDED_KEY_USAGES.values())}
_ANY_USAGE, _SERVER_AUTH = 0, 1
_SIGNS_CERTIFICATES = 32
_ANY_POLICY = "2.5.29.32.0"
_MAX_SIGNATURE_CHECKS = 100
_IDENTITY = ("RawSubject", "RawSubjectPublicKeyInfo", "DNSNames", "EmailAddresses", "URIStrings")

Chain = list[Certificate]  # the leaf first
_LABEL = "[a-z0-9_][a-z0-9_-]*"
_HOSTNAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_DOMAIN = re.compile(r"[!-\-/-~]+(?:\.[!-\-/-~]+)*")


@dataclass(slots=True)
class Requirements:
    time_ns: int
    host: str = ""
    usages: frozenset[int] = frozenset({_SERVER_AUTH})  # any one will do


def find_chain(certificates: list[Certificate], requirements: Requirements) -> Chain | None:
    """A valid path from the last certificate to the first, through any of those between."""
    if len(certificates) < 2:
        return None
    root, *intermediates, leaf = certificates
    if not _is_usable(leaf, requirements.time_ns):
        return None
    if requirements.host and not _covers_host(leaf.fields, requirements.host):
        return None
    checks_left = _MAX_SIGNATURE_CHECKS

    def extend(chain: Chain) -> Iterator[Chain]:
        nonlocal checks_left
        for issuer in (root, *intermediates):
            if checks_left and _is_candidate(issuer, chain):
                checks_left -= 1
                if _is_usable(issuer, requirements.time_ns) and _issued(issuer, chain, root):
                    yield from [[*chain, root]] if issuer is root else extend([*chain, issuer])

    for chain in [[leaf]] if leaf.fields["Raw"] == root.fields["Raw"] else extend([leaf]):
        path = [certificate.fields for certificate in chain]
        if _allows_usage(path, requirements.usages) and _has_required_policy(path):
            return chain
    return None


def _is_usable(certificate: Certificate, time_ns: int) -> bool:
    in_date = certificate.not_before_ns <= time_ns <= certificate.not_after_ns
    return in_date and not certificate.fields["UnhandledCriticalExtensions"]


def _is_candidate(issuer: Certificate, chain: Chain) -> bool:
    fields = issuer.fields
    return fields["RawSubject"] == chain[-1].fields["RawIssuer"] and not any(
        all(fields[name] == link.fields[name] for name in _IDENTITY) for link in chain
    )


def _issued(issuer: Certificate, chain: Chain, root: Certificate) -> bool:
    """Whether `issuer` signed the top of the chain, and has the right to head all of it."""
    fields, top = issuer.fields, chain[-1]
    is_old_root = issuer is root and fields["Version"] < 3  # from before extensions
    if not (fields["IsCA"] or is_old_root):
        return False
    if fields["KeyUsage"] and not fields["KeyUsage"] & _SIGNS_CERTIFICATES:
        return False
    if fields["BasicConstraintsValid"] and 0 <= fields["MaxPathLen"] < len(chain) - 1:
        return False
    is_signed = verify(issuer.public_key, top.algorithm, top.signed, top.signature)
    return is_signed and all(_obeys_constraints(link.fields, fields) for link in chain)


def _allows_usage(path: list[JsonObject], usages: frozenset[int]) -> bool:
    if _ANY_USAGE in usages:
        return True
    for link in path:
        listed = link["ExtKeyUsage"] or []
        if (listed or link["UnknownExtKeyUsage"]) and _ANY_USAGE not in listed:
            usages = usages.intersection(listed)
    return bool(usages)


def _has_required_policy(path: list[JsonObject]) -> bool:
    """RFC 5280, section 6.1, for a user who accepts any policy: only the tree's leaves matter."""
    # How many more certificates may follow before each restriction sets in.
    grace = dict.fromkeys(SKIP_COUNTS, len(path))
    expected = {_ANY_POLICY}
    for link in reversed(path[:-1]):
        is_leaf = link is path[0]
        counts = is_leaf or link["RawIssuer"] != link["RawSubject"]
        listed = set(link["Policies"] or ())
        valid = (listed if _ANY_POLICY in expected else listed & expected) - {_ANY_POLICY}
        if _ANY_POLICY in listed and (grace["InhibitAnyPolicy"] > 0 or not counts):
            valid |= expected
        mappings = [] if is_leaf else [tuple(m.values()) for m in link["PolicyMappings"] or ()]
        if any(_ANY_POLICY in pair for pair in mappings):
            return False
        expected = valid - {source for source, _ in mappings}
        if grace["InhibitPolicyMapping"] > 0:
            expected |= {new for old, new in mappings if old in valid or _ANY_POLICY in valid}
        for name in grace:
            grace[name] -= counts
            if link[name] or link[f"{name}Zero"]:
                grace[name] = min(grace[name], link[name])
    return bool(expected) or grace["RequireExplicitPolicy"] > 0


def _covers_host(certificate: JsonObject, host: str) -> bool:
    """By subject alternative names alone. A wildcard stands for one whole label."""
    if address := _address(host.removeprefix("[").removesuffix("]")):
        return any(address == _address(text) for text in certificate["IPAddresses"] or ())
    if not host.isascii():
        return False
    accepted = {host.lower()} - {"", "."}
    if _HOSTNAME.fullmatch(name := host.lower().removesuffix(".")):
        accepted.add(name)
        if "." in name:
            accepted.add("*." + name.partition(".")[2])
    return any(pattern.lower() in accepted for pattern in certificate["DNSNames"] or ())


def _obeys_constraints(certificate: JsonObject, issuer: JsonObject) -> bool:
    if not any(issuer[side + kind] for side in ("Permitted", "Excluded") for kind in _KINDS):
        return True
    for kind, (field, is_checkable, is_within) in _KINDS.items():
        permitted, excluded = issuer["Permitted" + kind], issuer["Excluded" + kind] or ()
        for name in certificate[field] or ():
            if not is_checkable(name):
                return False
            if permitted and not any(is_within(name, each) for each in permitted):
                return False
            if any(is_within(name, each) or _wildcard_reaches(name, each) for each in excluded):
                return False
    return True


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return unmapped_address(text)
    except ValueError:
        return None


def _in_domain(name: str, constraint: str) -> bool:
    """A constraint with a leading dot takes in subdomains only."""
    name, constraint = name.lower(), constraint.lower()
    return not constraint or name == constraint or name.endswith("." + constraint.removeprefix("."))


def _wildcard_reaches(name: str, constraint: Any) -> bool:
    """Excluding `a.example` rules out `*.example`."""
    return name.startswith("*.") and name[2:].lower() == constraint.lower().partition(".")[2]


def _in_mail_domain(mailbox: str, constraint: str) -> bool:
    user, _, domain = mailbox.rpartition("@")
    only_user, at, only_domain = constraint.rpartition("@")
    if at:
        return (user, domain.lower()) == (only_user, only_domain.lower())
    return _in_domain(domain, constraint)


def _in_range(text: str, constraint: JsonObject) -> bool:
    address, network = ip_address(text), ip_address(constraint["IP"])
    mask = int.from_bytes(b64decode(constraint["Mask"]))
    return address.version == network.version and int(address) & mask == int(network) & mask


def _is_domain(name: str) -> bool:
    return bool(_DOMAIN.fullmatch(name))


def _is_mailbox(name: str) -> bool:
    user, _, domain = name.partition("@")
    return bool(user) and "@" not in domain and _is_domain(domain)


def _names_a_domain(uri: str) -> bool:
    host = parse_url(uri).hostname
    return _is_domain(host) and not _address(host)


_KINDS: dict[str, tuple[str, Callable[[str], bool], Callable[[str, Any], bool]]] = {
    "DNSDomains": ("DNSNames", _is_domain, _in_domain),
    "EmailAddresses": ("EmailAddresses", _is_mailbox, _in_mail_domain),
    "IPRanges": ("IPAddresses", bool, _in_range),
    "URIDomains": (
        "URIStrings",
        _names_a_domain,
        lambda uri, domain: _in_domain(parse_url(uri).hostname, domain),
    ),
}
