"""`?explain`, beside real OPA."""

import re

import httpx
import pytest

from tests.support.opa_server import opa_server
from tests.support.server import Server, write_bundle

POLICY = """package p

default allow := false

allow if {
	trace("the index leaves this out")
	input.user == "admin"
}

allow if {
	some role in input.roles
	trace(sprintf("role %q", [role]))
	long(role)
	not banned
}

long(text) if {
	trace("measuring")
	count(text) > 3
}

banned if input.user in data.p.banned_users

deny contains message if {
	x := input.xs[_]
	x > 1
	message := sprintf("%d", [x])
	small := [y | y := input.xs[_]; trace("looking"); y < 2]
	every z in small {
		z == 1
		trace("each")
	}
}

not_all if {
	every x in input.xs { x < 2 }
} else := false

grade := "high" if {
	input.score > 1
} else := "low" if {
	trace("not high")
}

negated contains x if {
	some x in input.xs
	not x == 2
	not startswith(input.user, "a")
}

owners[name] := count(name) if {
	some name in input.roles
	name != "a"
	trace(name)
}

one_owner := owners.long

nested.roles[name].size := size if {
	some name in input.roles
	size := count(name)
	size > 1
	trace("nested")
}

once if trace("a rule is evaluated once")

twice if {
	once
	once
}

mocked if {
	grade == "high" with input.score as 2
	long("a") with count as 4
	trace("mocked")
}

shapes := {key: [value, {1, 2}, {"a b": null}] |
	some key, value in input.limits
	input.limits["a b"] != {key}
	value == 1.5
}

erring := 1 / input.score

default fallback := "none"

fallback := input.missing

undefined if {
	trace("tried")
	input.score > 5
}

clash := 1

clash := count(input.xs)
"""
INPUT = {
    "user": "bob",
    "roles": ["a", "long"],
    "xs": [1, 2, 3],
    "score": 0,
    "limits": {"a b": 1, "c": 1.5},
}
RULES = [
    *("allow", "deny", "not_all", "grade", "negated", "owners", "one_owner", "nested", "twice"),
    *("mocked", "shapes", "fallback", "undefined", "nothing", "banned_users/0"),
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    files = {"p.rego": POLICY, "p/data.json": {"banned_users": ["eve"]}}
    return write_bundle(tmp_path_factory.mktemp("bundle"), files)


@pytest.fixture(scope="module")
def regate(bundle):
    with Server("--allow-explain", bundle) as server:
        yield server.http


@pytest.fixture(scope="module")
def opa(bundle):
    with (
        opa_server("--bundle", bundle) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as client,
    ):
        yield client


def ask(client, rule, flags):
    return client.post(f"/v1/data/p/{rule}?{flags}", json={"input": INPUT}).json()


def comparable(answer):
    """Without a file's folder, or the number of a variable that the compiler made."""
    if "explanation" not in answer:
        return answer
    lines = (re.sub(r"^(?:\S*/)?(\S+) +", r"\1 ", line) for line in answer["explanation"])
    return answer | {"explanation": [re.sub(r"__local\w+?__", "_", line) for line in lines]}


@pytest.mark.parametrize("mode", ["notes", "fails", "off"])
@pytest.mark.parametrize("rule", RULES)
def test_the_lines_are_opas(regate, opa, rule, mode):
    ours, theirs = (ask(client, rule, f"pretty&explain={mode}") for client in (regate, opa))
    assert comparable(ours) == comparable(theirs)
