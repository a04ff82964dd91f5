"""Kubernetes' IP address and CIDR libraries."""

import re
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from regate.admission.cel.registry import function, method, parser
from regate.admission.cel.values import Opaque

_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")
_BROADCAST = "255.255.255.255"


class IP(Opaque):
    @property
    def address(self) -> IPv4Address | IPv6Address:
        return ip_address(self.text)


class CIDR(Opaque):
    @property
    def network(self) -> IPv4Network | IPv6Network:
        return ip_network(self.text, strict=False)


@parser("ip", "isIP")
def ip(text: str) -> IP:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.scope_id or address.ipv4_mapped):
        raise ValueError(f"{text!r} has a zone, or is IPv4 mapped to IPv6")
    return IP(str(address))


@function("ip.isCanonical")
def is_canonical(text: str) -> bool:
    return ip(text).text == text


@method("family")
def family(value: IP) -> int:
    return value.address.version


@method("isUnspecified")
def is_unspecified(value: IP) -> bool:
    return value.address.is_unspecified


@method("isLoopback")
def is_loopback(value: IP) -> bool:
    return value.address.is_loopback


@method("isLinkLocalMulticast")
def is_link_local_multicast(value: IP) -> bool:
    packed = value.address.packed
    return (
        packed[:3] == b"\xe0\0\0" if len(packed) == 4 else (packed[0], packed[1] & 15) == (255, 2)
    )


@method("isLinkLocalUnicast")
def is_link_local_unicast(value: IP) -> bool:
    return value.address.is_link_local


@method("isGlobalUnicast")
def is_global_unicast(value: IP) -> bool:
    """As in Go, a private address is one."""
    address = value.address
    is_local = address.is_unspecified or address.is_loopback or address.is_link_local
    return not (is_local or address.is_multicast or value.text == _BROADCAST)


@parser("cidr", "isCIDR")
def cidr(text: str) -> CIDR:
    written, _, length = text.rpartition("/")
    address = ip(written)
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > address.address.max_prefixlen:
        raise ValueError(f"{text!r} has no valid prefix length")
    return CIDR(f"{address.text}/{length}")


@method("containsIP")
def contains_ip(block: CIDR, value: IP) -> bool:
    return value.address in block.network


@method("containsIP")
def contains_written_ip(block: CIDR, text: str) -> bool:
    return contains_ip(block, ip(text))


@method("containsCIDR")
def contains_cidr(block: CIDR, other: CIDR) -> bool:
    return prefix_length(block) <= prefix_length(other) and contains_ip(block, address_of(other))


@method("containsCIDR")
def contains_written_cidr(block: CIDR, text: str) -> bool:
    return contains_cidr(block, cidr(text))


@method("ip")
def address_of(block: CIDR) -> IP:
    return IP(block.text.partition("/")[0])


@method("masked")
def masked(block: CIDR) -> CIDR:
    return CIDR(str(block.network))


@method("prefixLength")
def prefix_length(block: CIDR) -> int:
    return block.network.prefixlen
