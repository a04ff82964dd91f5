"""`io.jwt.*`. `jws` signs and verifies, and `keyrings` reads keys."""

import re

from regate.rego.builtins.jwt import jws
from regate.rego.builtins.jwt.constraints import read_constraints
from regate.rego.builtins.jwt.jws import Token
from regate.rego.builtins.jwt.keyrings import jwk_keys, verification_keys
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Object, string_bytes
from regate.rego.values.json_text import json_text

_NO_ALGORITHM = "missing or invalid 'alg' header"


@builtin("io.jwt.decode")
def decode(compact: str) -> Array:
    token = Token.split(string_bytes(compact))
    while (header := token.header()).get("cty") == "JWT":
        token = Token.split(token.payload().strip(b"\"'"))
    return [header, jws.json_object(token.payload()), token.signature().hex()]


@builtin("io.jwt.decode_verify", nondeterministic=True)
def decode_verify(context: Context, compact: str, constraints: Object) -> Array:
    """Every layer of a nested token must verify. The innermost gives the header and claims."""
    demands = read_constraints(constraints, context.now_ns())
    token = Token.split(string_bytes(compact))
    while header := token.verified_header(demands.keys, demands.algorithm):
        if header.get("cty", "").upper() != "JWT":
            claims = jws.json_object(token.payload())
            if demands.admit(claims):
                return [True, header, claims]
            break
        token = Token.split(token.payload())
    return [False, {}, {}]


def _declare_verify(algorithm: str) -> None:
    """The built-in's name fixes the algorithm, whatever the token's header claims."""

    def with_secret(compact: str, secret: str) -> bool:
        return Token.split(string_bytes(compact)).is_signed_by(jws.secret_key(secret), algorithm)

    def with_public_key(compact: str, certificate: str) -> bool:
        token = Token.split(string_bytes(compact))
        keys = verification_keys(certificate)
        candidates = jws.candidate_keys(token.checked_header(), keys)
        return any(token.is_signed_by(key, algorithm, lax=True) for key in candidates)

    declare = builtin(f"io.jwt.verify_{algorithm.lower()}")
    declare(with_secret if algorithm.startswith("HS") else with_public_key)


for _algorithm in jws.ALGORITHMS:
    _declare_verify(_algorithm)


@builtin("io.jwt.encode_sign", nondeterministic=True)
def encode_sign(header: Object, payload: Object, key: Object) -> str:
    return encode_sign_raw(json_text(header), json_text(payload), json_text(key))


@builtin("io.jwt.encode_sign_raw", nondeterministic=True)
def encode_sign_raw(header: str, payload: str, key: str) -> str:
    keys = jwk_keys(key)
    if not keys:
        raise BuiltinError("no keys found in JWK set")
    algorithm, media_type = _algorithm_and_type(header)
    if algorithm not in jws.ALGORITHMS:
        raise BuiltinError(f"unknown JWS algorithm: {algorithm}")
    if media_type == "JWT":
        try:
            jws.json_value(string_bytes(payload))
        except BuiltinError:
            raise BuiltinError("type is JWT but payload is not JSON") from None
    return jws.sign(string_bytes(header), string_bytes(payload), keys[0], algorithm)


def _algorithm_and_type(header: str) -> tuple[str, str]:
    if not header.strip():
        raise BuiltinError(f"{_NO_ALGORITHM}: cannot parse JSON: cannot parse empty string")
    # OPA's reader takes any run of these characters for a number, which has no fields.
    is_number = re.fullmatch(r"[0-9eE.+-]+", header.strip())
    try:
        fields = None if is_number else jws.json_value(string_bytes(header))
    except BuiltinError as error:
        raise BuiltinError(f"{_NO_ALGORITHM}: cannot parse JSON: {error}") from None
    if type(fields) is not dict or "alg" not in fields:
        raise BuiltinError(f'{_NO_ALGORITHM}: jwsbb: header "alg" not found')
    if type(fields["alg"]) is not str:
        raise BuiltinError(f"{_NO_ALGORITHM}: it must be a string")
    return fields["alg"], fields["typ"] if type(fields.get("typ")) is str else "JWT"
