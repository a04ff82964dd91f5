"""Policies with the faults that people write, and what an explanation must say of each."""

import base64
import hmac
import json
from typing import Any, NamedTuple

NOW = 1_800_000_000  # 2027-01-15 08:00:00 UTC


class Broken(NamedTuple):
    rules: str  # from line 2 of p.rego
    input: Any
    cause: str
    row: int
    rule: str = "allow"


def token(claims, secret="k1", algorithm="HS256"):
    def encoded(raw):
        return base64.urlsafe_b64encode(raw).decode().rstrip("=")

    message = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": algorithm}, claims))
    return f"{message}.{encoded(hmac.digest(secret.encode(), message.encode(), 'sha256'))}"


VERIFIES = """default allow := false
allow if claims.role == "admin"
claims := payload if {
    [valid, _, payload] := io.jwt.decode_verify(input.token, {"secret": "k1", "iss": "idp"})
    valid
}"""
GOOD = {"iss": "idp", "role": "admin", "exp": NOW + 60}
POD = {
    "spec": {
        "containers": [
            {"name": "web", "image": "corp.example/web:1", "limits": {"cpu": 1}},
            {"name": "proxy", "image": "hub.example/proxy:2"},
        ]
    }
}
DATA = {"roles": {"ada": ["admin"], "7": ["viewer"]}}

BROKEN = {
    "mistyped input key": Broken(
        'default allow := false\nallow if input.user.role == "admin"',
        {"user": {"name": "ada", "roles": ["admin"]}},
        "input.user.role is undefined; there is input.user.roles",
        3,
    ),
    "typo in a definition that is not the nearest": Broken(
        """allow if {
    input.method == "GET"
    input.path == "/public"
}
allow if input.user.isAdmin""",
        {"method": "GET", "path": "/reports", "user": {"is_admin": True}},
        "input.user.isAdmin is undefined; there is input.user.is_admin",
        6,
    ),
    "typo behind a loop and a function": Broken(
        """deny contains c.name if {
    some c in input.spec.containers
    untrusted(c)
}
untrusted(container) if startswith(container.imgae, "hub.")""",
        POD,
        "input.spec.containers[0].imgae is undefined; there is input.spec.containers[0].image",
        6,
        "deny",
    ),
    "level left out": Broken(
        "allow if count(input.containers) > 0",
        POD,
        "input.containers is undefined; there is input.spec.containers",
        2,
    ),
    "input wrapped twice": Broken(
        'allow if input.user == "ada"',
        {"input": {"user": "ada"}},
        "there is input.input.user",
        2,
    ),
    "array read as an object": Broken(
        'allow if input.spec.containers.name == "web"',
        POD,
        "input.spec.containers is an array",
        2,
    ),
    "string equal to a number": Broken(
        "allow if input.port == 443",
        {"port": "443"},
        'the string "443" is compared with the number 443',
        2,
    ),
    "string passes a lower bound": Broken(
        "allow if {\n    input.country == `NL`\n    input.age >= 18\n}",
        {"country": "NL", "age": "9"},
        "a string is always greater than a number",
        4,
    ),
    "string false counts as true": Broken(
        "allow if input.admin", {"admin": "false"}, '"false" counts as true', 2
    ),
    "set equal to an array": Broken(
        'allow if input.scopes == {"read"}',
        {"scopes": ["read"]},
        'the array ["read"] is compared with the set {"read"}',
        2,
    ),
    "wrong case": Broken(
        'allow if input.method in {"GET", "HEAD"}',
        {"method": "get"},
        '"get" and "GET" differ only in case',
        2,
    ),
    "in over a string": Broken(
        'allow if "read" in input.scope', {"scope": "read write"}, "`in` finds nothing", 2
    ),
    "in over keys": Broken(
        'allow if "team" in input.labels', {"labels": {"team": "a"}}, "is a key of the object", 2
    ),
    "number as a key": Broken(
        'allow if input.owners[input.id] == "ada"',
        {"id": 7, "owners": {"7": "ada"}},
        'there is the string key "7"',
        2,
    ),
    "undefined helper": Broken(
        """default allow := false
allow if {
    input.action == "write"
    is_editor
}
is_editor if level >= 3
level := input.user.clearance""",
        {"action": "write", "user": {"name": "ada"}},
        "input.user.clearance is undefined; input.user has name",
        8,
    ),
    "mistyped rule": Broken(
        "allow if data.p.is_admn\nis_admin := true",
        {},
        "data.p.is_admn is undefined; there is data.p.is_admin",
        2,
    ),
    "mistyped data": Broken(
        'allow if "admin" in data.role[input.user]',
        {"user": "ada"},
        "data.role is undefined; there is data.roles",
        2,
    ),
    "function without a matching head": Broken(
        'allow if rank(input.role) > 1\nrank("admin") := 2',
        {"role": "owner"},
        'rank("owner")',
        3,
    ),
    "not over a missing operand": Broken(
        'deny contains "untrusted" if not startswith(input.image, "corp.")',
        {"name": "web"},
        "The `not` fails too",
        2,
        "deny",
    ),
    "not over a mistyped key": Broken(
        "allow if {\n    input.user.name\n    not input.user.suspnded\n}",
        {"user": {"name": "eve", "suspended": True}},
        "input.user.suspnded is undefined; there is input.user.suspended",
        4,
    ),
    "not over a helper that holds": Broken(
        'allow if not banned\nbanned if input.user in {"eve"}', {"user": "eve"}, "banned holds", 3
    ),
    "deny has a member": Broken(
        """allow if count(deny) == 0
deny contains $"{c.name} has no limits" if {
    some c in input.spec.containers
    not c.limits
}""",
        POD,
        'deny contains "proxy has no limits"',
        3,
    ),
    "every that one element fails": Broken(
        """allow if {
    every c in input.spec.containers {
        startswith(c.image, "corp.example/")
    }
}""",
        POD,
        'c.image is "hub.example/proxy:2"',
        4,
    ),
    "every over nothing": Broken(
        "allow if every a in input.approvals { a.ok }",
        {"approvals": []},
        "input.approvals is empty",
        2,
    ),
    "comprehension that is empty": Broken(
        """allow if {
    teams := {g | some g in input.groups; startswith(g, "team:")}
    count(teams) > 0
}""",
        {"groups": ["team-a", "team-b"]},
        'g is in turn "team-a" and "team-b"',
        3,
    ),
    "built-in error": Broken(
        "allow if to_number(input.memory) < 512",
        {"memory": "256Mi"},
        "to_number: ",
        2,
    ),
    "built-in error under not": Broken(
        'allow if not net.cidr_contains("10.0.0.0/33", input.ip)',
        {"ip": "10.0.0.1"},
        "net.cidr_contains: invalid CIDR",
        2,
    ),
    "default of object.get": Broken(
        'allow if object.get(input, "privilged", false) == false',
        {"privileged": True},
        "there is input.privileged",
        2,
    ),
    "expired token": Broken(
        VERIFIES,
        {"token": token(GOOD | {"exp": NOW - 7200})},
        "the token expired at 2027-01-15 06:00:00 UTC, 2 hours before now",
        5,
    ),
    "token from the future": Broken(
        VERIFIES, {"token": token(GOOD | {"nbf": NOW + 30})}, "30 seconds after now", 5
    ),
    "token with another key": Broken(
        VERIFIES, {"token": token(GOOD | {"exp": 1}, "k2")}, "signature does not match", 5
    ),
    "token from another issuer": Broken(
        VERIFIES, {"token": token(GOOD | {"iss": "other"})}, 'issuer is "other"', 5
    ),
    "token with an audience": Broken(
        VERIFIES, {"token": token(GOOD | {"aud": "api"})}, "the policy names no `aud`", 5
    ),
    "unsigned token": Broken(
        VERIFIES, {"token": token(GOOD, algorithm="none")}, 'algorithm is "none"', 5
    ),
    "token with its scheme": Broken(
        VERIFIES, {"token": f"Bearer {token(GOOD)}"}, 'still starts with "Bearer "', 5
    ),
}
