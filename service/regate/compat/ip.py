"""IP addresses. As in Go, each is 128 bits, and `a.b.c.d` is the same as `::ffff:a.b.c.d`."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

_MAPPED = 0xFFFF
_OCTETS = {str(octet): octet for octet in range(256)}


def parse_address(text: str) -> int | None:
    try:
        if ":" in text:
            return None if "%" in text else int(IPv6Address(text))
        a, b, c, d = text.split(".")
        return _MAPPED << 32 | _OCTETS[a] << 24 | _OCTETS[b] << 16 | _OCTETS[c] << 8 | _OCTETS[d]
    except (KeyError, ValueError):
        return None


def is_v4(address: int) -> bool:
    return address >> 32 == _MAPPED


def address_text(address: int) -> str:
    if is_v4(address):
        return ".".join(map(str, address.to_bytes(16)[12:]))
    return str(IPv6Address(address))


def unmapped_address(written: str | bytes) -> IPv4Address | IPv6Address:
    """As `ip_address`, which raises `ValueError`, but `::ffff:a.b.c.d` is `a.b.c.d`."""
    address = ip_address(written)
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def is_loopback(host: str) -> bool:
    """For an address or a name, which it does not look up."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
