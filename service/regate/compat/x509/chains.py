"""Path validation (RFC 5280) by Go's rules.

The verifier in `cryptography` follows the rules of the public web, and refuses many private
chains that OPA accepts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from regate.compat import JsonObject
from regate.compat.crypto.signatures import verify
from regate.compat.x509.certificates import Certificate
from regate.compat.x509.extensions import EXTENDED_KEY_USAGES
from regate.compat.x509.names import covers_host, obeys_constraints

USAGES = {f"KeyUsage{name}": number for number, name in enumerate(EXTENDED_KEY_USAGES.values())}
_ANY_USAGE, _SERVER_AUTH = 0, 1
_SIGNS_CERTIFICATES = 32
_ANY_POLICY = "2.5.29.32.0"
_MAX_SIGNATURE_CHECKS = 100
_IDENTITY = ("RawSubject", "RawSubjectPublicKeyInfo", "DNSNames", "EmailAddresses", "URIStrings")

Chain = list[Certificate]  # the leaf first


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
    if requirements.host and not covers_host(leaf.fields, requirements.host):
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
    return is_signed and all(obeys_constraints(link.fields, fields) for link in chain)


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
    grace = dict.fromkeys(
        ("RequireExplicitPolicy", "InhibitPolicyMapping", "InhibitAnyPolicy"), len(path)
    )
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
