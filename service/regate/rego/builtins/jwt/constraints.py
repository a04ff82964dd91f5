"""What `io.jwt.decode_verify` demands of a token."""

import math
from dataclasses import dataclass

from regate.rego.builtins.jwt.jws import SigningKey, secret_key
from regate.rego.builtins.jwt.keyrings import verification_keys
from regate.rego.errors import BuiltinError
from regate.rego.values import NUMBER_TYPES, Object, Value, rego_text, sorted_items

_TEXT_CONSTRAINTS = ("alg", "aud", "cert", "iss", "secret")


@dataclass(frozen=True, slots=True)
class Constraints:
    keys: tuple[SigningKey, ...]
    algorithm: str
    issuer: str
    audience: str
    seconds: float

    def admit(self, claims: Object) -> bool:
        if self.issuer and claims.get("iss") != self.issuer:
            return False
        # A token meant for someone is refused by a policy that names no audience.
        audience = claims.get("aud", "")
        if self.audience not in (audience if type(audience) is list else [audience]):
            return False
        if "exp" in claims and self.seconds >= _time_claim(claims, "exp"):
            return False
        return "nbf" not in claims or self.seconds >= _time_claim(claims, "nbf")


def read_constraints(given: Object, now_ns: int) -> Constraints:
    for name, value in sorted_items(given):
        if name in _TEXT_CONSTRAINTS:
            if type(value) is not str:
                raise BuiltinError(f"{name} constraint: must be a string")
        elif name != "time":
            shown = name if type(name) is str else rego_text(name)
            raise BuiltinError(f"unknown token validation constraint: {shown}")
    seconds = _seconds(given.get("time", now_ns))
    if "cert" in given:
        keys = verification_keys(given["cert"])
        if given.get("secret"):
            raise BuiltinError("duplicate key constraints")
    elif given.get("secret"):
        keys = (secret_key(given["secret"]),)
    else:
        raise BuiltinError("no key constraint")
    algorithm, issuer, audience = (given.get(name, "") for name in ("alg", "iss", "aud"))
    return Constraints(keys, algorithm, issuer, audience, seconds)


def _seconds(ns: Value) -> float:
    if type(ns) not in NUMBER_TYPES:
        raise BuiltinError("token time constraint: must be a number")
    if ns < 0:
        raise BuiltinError("token time constraint: must not be negative")
    if ns > math.nextafter(math.inf, 0):
        raise BuiltinError("token time constraint: too large")
    return float(ns) / 1e9


def _time_claim(claims: Object, name: str) -> float:
    claim: float = claims[name]
    if type(claim) not in NUMBER_TYPES:
        raise BuiltinError(f"{name} value must be a number")
    return claim
