"""Taking DER apart. Go's view of a certificate has raw parts that libraries do not keep."""

from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.limits import check_time

BOOLEAN, INTEGER, BIT_STRING, OCTET_STRING, NULL, OBJECT_ID = range(1, 7)
UTC_TIME, GENERALIZED_TIME = 0x17, 0x18
SEQUENCE, SET = 0x30, 0x31
# The first context-specific tags: `[2]` is IMPLICIT + 2, or EXPLICIT + 2 around other nodes.
IMPLICIT, EXPLICIT = 0x80, 0xA0
TEXT_ENCODINGS = {
    0x0C: "utf-8",
    0x12: "ascii",
    0x13: "ascii",
    0x14: "latin-1",
    0x16: "ascii",
    0x1E: "utf-16-be",
}

_MAX_OID_BYTES = 256

Oid = tuple[int, ...]


class Node(NamedTuple):
    """One DER value. Each method raises `ValueError` if the node is of another kind."""

    tag: int
    content: bytes
    raw: bytes  # with its tag and length

    def expect(self, tag: int) -> bytes:
        if self.tag != tag:
            raise ValueError("unexpected tag")
        return self.content

    def children(self, tag: int = SEQUENCE) -> list["Node"]:
        return list(nodes(self.expect(tag)))

    def by_tag(self) -> dict[int, "Node"]:
        """A sequence whose members are optional, and told apart by their tags."""
        return {child.tag: child for child in self.children()}

    def boolean(self) -> bool:
        if self.expect(BOOLEAN) not in (b"\x00", b"\xff"):
            raise ValueError("invalid boolean")
        return self.content == b"\xff"

    def integer(self, tag: int = INTEGER) -> int:
        if not self.expect(tag):
            raise ValueError("empty integer")
        return int.from_bytes(self.content, signed=True)

    def bits(self) -> bytes:
        return self.expect(BIT_STRING)[1:]

    def text(self) -> str:
        if self.tag not in TEXT_ENCODINGS:
            raise ValueError("unsupported string type")
        return self.content.decode(TEXT_ENCODINGS[self.tag])

    def oid(self) -> Oid:
        content = self.expect(OBJECT_ID)
        if not 0 < len(content) <= _MAX_OID_BYTES or content[-1] & 0x80:
            raise ValueError("invalid object identifier")
        arcs, arc = [], 0
        for byte in content:
            if byte == 0x80 and not arc:
                raise ValueError("invalid object identifier")
            arc = arc << 7 | byte & 0x7F
            if byte < 0x80:
                arcs.append(arc)
                arc = 0
        root = min(arcs[0] // 40, 2)
        return (root, arcs[0] - 40 * root, *arcs[1:])


def nodes(der: bytes) -> Iterator[Node]:
    start = 0
    while start < len(der):
        check_time()
        tag, length = der[start : start + 2]
        content = start + 2
        if length & 0x80:
            digits = der[content : content + (length & 0x7F)]
            content += length & 0x7F
            length = int.from_bytes(digits)
            if length < 0x80 or digits[0] == 0:
                raise ValueError("a length is not in its shortest form")
        end = content + length
        if end > len(der) or tag & 0x1F == 0x1F:
            raise ValueError("truncated")
        yield Node(tag, der[content:end], der[start:end])
        start = end


def only_node(der: bytes) -> Node:
    (node,) = nodes(der)
    return node


def dotted(oid: Oid) -> str:
    return ".".join(map(str, oid))
