"""Why a JSON Web Token did not verify, which the built-ins do not say."""

from contextlib import suppress
from datetime import UTC, datetime

from regate.compat.crypto import jws
from regate.rego.builtins.jwt import Constraints, Token, innermost_verified, read_constraints
from regate.rego.explain.wording import brief, counted
from regate.rego.values import UNDEFINED, Object, string_bytes

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_BAD_SIGNATURE = "the token's signature does not match the key"


def refusal(compact: str, constraints: Object, now_ns: int) -> str | None:
    """Why `io.jwt.decode_verify` refused. A claim is blamed only if the signature is good."""
    demands = read_constraints(constraints, now_ns)
    token, header = innermost_verified(compact, demands)
    if header:
        return _refused_claim(token.claims(), demands)
    header = token.header()
    key_id, known = header.get("kid"), [key.key_id for key in demands.keys if key.key_id]
    if key_id and known and key_id not in known:
        return f"the token names the key {brief(key_id)}, and the keys are {brief(known)}"
    return _refused_header(header, demands.algorithm)


def signature_refusal(compact: str, algorithm: str) -> str:
    """Why one of the `io.jwt.verify_*` built-ins returned false."""
    return _refused_header(Token.split(string_bytes(compact)).header(), algorithm)


def _refused_header(header: Object, algorithm: str) -> str:
    claimed = header.get("alg", UNDEFINED)
    if claimed not in jws.ALGORITHMS:
        return f"the token's algorithm is {brief(claimed)}, which is never accepted"
    if algorithm and claimed.upper() != algorithm.upper():
        return f"the token is signed with {claimed}, and the policy wants {brief(algorithm)}"
    if "crit" in header:
        return f"{_BAD_SIGNATURE}, or its `crit` header names an unknown parameter"
    return _BAD_SIGNATURE


def _refused_claim(claims: Object, demands: Constraints) -> str | None:
    if (name := demands.refused_claim(claims)) is None:
        return None
    claim = claims.get(name, UNDEFINED)
    if name == "iss":
        return f"the token's issuer is {brief(claim)}, and the policy wants {brief(demands.issuer)}"
    if name == "aud":
        wanted = f"wants {brief(demands.audience)}" if demands.audience else "names no `aud`"
        return f"the token's audience is {brief(claim)}, and the policy {wanted}"
    if name == "exp":
        return f"the token expired {_relative_time(claim, demands.seconds, 'before')}"
    return f"the token becomes valid only {_relative_time(claim, demands.seconds, 'after')}"


def _relative_time(seconds: float, now: float, direction: str) -> str:
    with suppress(OverflowError, ValueError, OSError):
        gap = abs(float(seconds) - now)
        unit, size = next((each for each in _UNITS if gap >= 2 * each[1]), _UNITS[-1])
        when = datetime.fromtimestamp(float(seconds), UTC)
        return f"at {when:%Y-%m-%d %H:%M:%S} UTC, {counted(int(gap // size), unit)} {direction} now"
    return f"at {brief(seconds)} seconds after 1970"
