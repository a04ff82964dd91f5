"""`rand.intn` and `uuid.*`. Within a decision, the same arguments give the same random value."""

import re
import secrets
from uuid import UUID, uuid4

from regate.rego.builtins.operands import machine_int
from regate.rego.builtins.registry import builtin
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Number, Object, Undefined

_DASHED = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# OPA takes any one byte on each side for the braces of `{...}`.
_UUID = re.compile(
    rf"(?:urn:uuid:)?({_DASHED})|[\0-\x7f]({_DASHED})[\0-\x7f]|([0-9a-f]{{32}})",
    re.IGNORECASE | re.ASCII,
)
_VARIANTS = ["Reserved"] * 4 + ["RFC4122"] * 2 + ["Microsoft", "Future"]  # by the top three bits
_DOMAINS = {0: "Person", 1: "Group", 2: "Org"}
_TICKS_BEFORE_1970 = 122_192_928_000_000_000  # of 100 ns, since October 1582


@builtin("rand.intn", nondeterministic=True)
def intn(context: Context, seed: str, bound: Number) -> int:
    size = abs(machine_int(bound, 2))
    drawn: int = context.cache.setdefault(("rand.intn", seed, size), secrets.randbelow(size or 1))
    return drawn


@builtin("uuid.rfc4122", nondeterministic=True)
def rfc4122(context: Context, seed: str) -> str:
    drawn: str = context.cache.setdefault(("uuid.rfc4122", seed), str(uuid4()))
    return drawn


@builtin("uuid.parse")
def parse(text: str) -> Object | Undefined:
    match = _UUID.fullmatch(text)
    if not match:
        return UNDEFINED
    uuid = UUID(match[1] or match[2] or match[3])
    version = uuid.bytes[6] >> 4
    fields: Object = {"version": version, "variant": _VARIANTS[uuid.bytes[8] >> 5]}
    if version in (1, 2):
        node = uuid.bytes[10:]
        scope = "local" if node[0] & 2 else "global"
        ns = (uuid.time - _TICKS_BEFORE_1970) * 100
        fields["time"] = (ns + 2**63) % 2**64 - 2**63  # it wraps in OPA
        fields["nodeid"] = node.hex("-")
        fields["macvariables"] = f"{scope}:{'multicast' if node[0] & 1 else 'unicast'}"
        fields["clocksequence"] = uuid.clock_seq
    if version == 2:
        fields["id"] = uuid.time_low
        fields["domain"] = _DOMAINS.get(uuid.clock_seq_low, f"Domain{uuid.clock_seq_low}")
    return fields
