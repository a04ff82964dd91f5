"""The `net.cidr_*` built-ins."""

from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.caches import cached
from regate.compat.ip import address_text, is_v4, parse_address
from regate.compat.limits import paced
from regate.rego.builtins.operands import elements, is_valid_text
from regate.rego.builtins.registry import builtin, wrong_type
from regate.rego.errors import BuiltinError
from regate.rego.runtime.access import entries_of
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Value, to_key, type_name
from regate.rego.values.model import sorted_in_steps

_PREFIXES = {str(length): length for length in range(129)}


class _Block(NamedTuple):
    first: int
    last: int

    def holds(self, address: int) -> bool:
        return self.first <= address <= self.last and is_v4(address) == is_v4(self.first)


@cached()
def _parse_block(cidr: str) -> _Block:
    text, _, digits = cidr.partition("/")
    address, length = parse_address(text), _PREFIXES.get(digits[:-1].lstrip("0") + digits[-1:])
    bits = 128 if ":" in text else 32
    if address is None or length is None or length > bits:
        raise BuiltinError(f"invalid CIDR address: {cidr}")
    return _block_around(address, bits - length)


def _block_around(address: int, host_bits: int) -> _Block:
    hosts = (1 << host_bits) - 1
    return _Block(address & ~hosts, address | hosts)


@builtin("net.cidr_is_valid")
def is_valid(cidr: Value) -> bool:
    return is_valid_text(_parse_block, cidr)


@builtin("net.cidr_overlap", deprecated=True)
@builtin("net.cidr_contains")
def contains(cidr: str, inner: str) -> bool:
    """Whether an address, or all of another CIDR, lies in the CIDR."""
    block = _parse_block(cidr)
    if (address := parse_address(inner)) is not None:
        return block.holds(address)
    try:
        first, last = _parse_block(inner)
    except BuiltinError:
        message = f"not a valid textual representation of an IP address or CIDR: {inner}"
        raise BuiltinError(message) from None
    return block.holds(first) and block.holds(last)


@builtin("net.cidr_intersects")
def intersects(left: str, right: str) -> bool:
    one, other = _parse_block(left), _parse_block(right)
    return one.holds(other.first) or other.holds(one.first)


@builtin("net.cidr_contains_matches")
def contains_matches(context: Context, cidrs: Value, inners: Value) -> frozenset[Array]:
    matches: set[Value] = set()
    for outer_key, cidr in _labelled(cidrs, 1):
        candidates = list(_labelled(inners, 2))
        context.reserve(len(matches) + len(candidates))
        for inner_key, inner in paced(candidates):
            for operand in (cidr, inner):
                if type(operand) is not str:
                    raise wrong_type(1, operand, "string")
            if contains(cidr, inner):
                matches.add(to_key([outer_key, inner_key]))
    return frozenset(matches)


def _labelled(operand: Value, position: int) -> Iterator[tuple[Value, Value]]:
    """Each CIDR of an operand, with the key or index that stands for it in the result."""
    entries = [(operand, operand)] if type_name(operand) == "string" else entries_of(operand)
    for label, entry in paced(entries):
        if type_name(entry) == "string":
            yield label, entry
        elif type(entry) is list and entry:
            yield label, entry[0]
        else:
            raise BuiltinError(f"operand {position}: element must be string or non-empty array")


@builtin("net.cidr_expand")
def expand(context: Context, cidr: str) -> frozenset[str]:
    first, last = _parse_block(cidr)
    context.reserve(last - first + 1)
    addresses = context.meter(range(first, last + 1))
    return frozenset(map(address_text, addresses))


@builtin("net.cidr_merge")
def merge(cidrs: list[str] | frozenset[str]) -> frozenset[str]:
    runs: list[tuple[_Block, str | None]] = []  # with its text while it is a single network
    for block, text in paced(sorted_in_steps(list(map(_network, paced(elements(cidrs)))))):
        if runs and block.first <= runs[-1][0].last + 1:
            first, last = runs[-1][0]
            runs[-1] = (_Block(first, max(last, block.last)), None)
        else:
            runs.append((block, text))
    return frozenset(
        cidr for run, text in paced(runs) for cidr in ([text] if text else _cover(run))
    )


def _network(element: Value) -> tuple[_Block, str]:
    if type_name(element) != "string":
        raise BuiltinError("element must be string")
    address = parse_address(element)
    if address is None:
        block = _parse_block(element)
        return block, _cidr_text(block.first, (block.last - block.first).bit_length())
    if not is_v4(address):
        raise BuiltinError("IPv6 invalid: needs prefix length")
    # A bare address stands for its whole class A, B or C network.
    leading_octet = address >> 24 & 0xFF
    host_bits = 24 if leading_octet < 128 else 16 if leading_octet < 192 else 8
    return _block_around(address, host_bits), _cidr_text(address, host_bits)


def _cover(run: _Block) -> Iterator[str]:
    """The fewest CIDRs that make up a run of addresses."""
    first, last = run
    while first <= last:
        alignment = (first & -first).bit_length() - 1 if first else 128
        host_bits = min(alignment, (last - first + 1).bit_length() - 1)
        yield _cidr_text(first, host_bits)
        first += 1 << host_bits


def _cidr_text(address: int, host_bits: int) -> str:
    return f"{address_text(address)}/{(32 if is_v4(address) else 128) - host_bits}"
