"""The names in a certificate: which hosts they cover, and whether an issuer may vouch for them."""

import re
from base64 import b64decode
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from regate.compat import JsonObject
from regate.compat.url import parse_url

_LABEL = "[a-z0-9_][a-z0-9_-]*"
_HOSTNAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_DOMAIN = re.compile(r"[!-\-/-~]+(?:\.[!-\-/-~]+)*")


def covers_host(certificate: JsonObject, host: str) -> bool:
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


def obeys_constraints(certificate: JsonObject, issuer: JsonObject) -> bool:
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
        address = ip_address(text)
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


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
