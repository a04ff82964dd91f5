"""`?explain`, beside real OPA."""

import json
import re

import httpx
import pytest

from tests.support.deployments import site
from tests.support.opa_server import opa_server
from tests.support.server import Server, wait_until, write_bundle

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
    *("allow", "deny", "grade", "negated", "owners", "one_owner", "nested", "twice"),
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
    """Without a file's folder, or the names that only OPA's compiler gives."""
    if "explanation" not in answer:
        return answer
    lines = (re.sub(r"^(?:\S*/)?(\S+) +", r"\1 ", line) for line in answer["explanation"])
    return answer | {
        "explanation": [re.sub(r"__local\w+?__|(?<=\[)name\b", "_", line) for line in lines]
    }


@pytest.mark.parametrize("mode", ["notes", "fails", "off"])
@pytest.mark.parametrize("rule", RULES)
def test_the_lines_are_opas(regate, opa, rule, mode):
    ours, theirs = (ask(client, rule, f"pretty&explain={mode}") for client in (regate, opa))
    assert comparable(ours) == comparable(theirs)


@pytest.mark.parametrize("mode", ["notes", "fails"])
def test_the_events_are_opas(regate, opa, mode):
    def renamed(client):
        text = client.post(f"/v1/data/p/grade?explain={mode}", json={"input": INPUT}).text
        return json.loads(re.sub(r'__local\d+__|\$\w+|"generated":true,', "", text))

    assert renamed(regate) == renamed(opa)


@pytest.mark.parametrize("rule", ["allow", "deny", "negated", "undefined"])
def test_a_full_trace_evaluates_what_opas_does(regate, opa, rule):
    def steps(client):
        lines = comparable(ask(client, rule, "pretty&explain=full"))["explanation"]
        return [line for line in lines if re.search(r" (Enter|Eval|Fail|Note) ", line)]

    # OPA has steps of its own for the domain of an `every`, and none for its later solutions.
    ours, theirs = ([line for line in steps(c) if ":29 " not in line] for c in (regate, opa))
    assert ours == theirs


@pytest.mark.parametrize("query", ['trace("a")', "1 = 2", "x := input.xs[_]; x = 2", "data.p.once"])
@pytest.mark.parametrize("mode", ["notes", "fails"])
def test_a_query_is_traced_as_by_opa(regate, opa, query, mode):
    path, body = f"/v1/query?pretty&explain={mode}", {"query": query, "input": INPUT}
    ours, theirs = (comparable(each.post(path, json=body).json()) for each in (regate, opa))
    # The first line is the query itself, which each has rewritten in its own way.
    assert ours.pop("explanation")[1:] == theirs.pop("explanation")[1:]
    assert ours == theirs


def test_the_text_of_a_line_is_opas(regate, opa, bundle):
    ours, theirs = (ask(client, "allow", "pretty&explain=notes") for client in (regate, opa))
    width = len(f"{bundle}/p.rego:10     ")
    assert ours["explanation"][0] == "query:1".ljust(width) + "Enter data.p.allow = _"
    assert [line[width:] for line in ours["explanation"]] == [
        line[theirs["explanation"][0].index("Enter") :] for line in theirs["explanation"]
    ]


def test_a_failing_every_is_reported_once(regate):
    assert comparable(ask(regate, "not_all", "pretty&explain=fails"))["explanation"] == [
        "p.rego:36 Enter lt(x, 2)",
        "p.rego:36 | Fail lt(x, 2)",
        "p.rego:36 | Fail every x in _ { lt(x, 2) }",
    ]


@pytest.mark.parametrize("rule", ["clash", "erring"])
def test_an_error_is_that_of_an_untraced_request(regate, rule):
    untraced = ask(regate, rule, "strict-builtin-errors")
    assert untraced["errors"]
    assert ask(regate, rule, "strict-builtin-errors&explain=full") == untraced


def test_a_get_is_traced_and_debug_is_full(regate):
    full, debug = (regate.get(f"/v1/data/p/once?explain={m}").json() for m in ("full", "debug"))
    assert full == debug
    assert [event["op"] for event in full["explanation"]] == [
        *("enter", "eval", "enter", "eval", "note", "exit", "exit")
    ]


def test_an_unknown_mode_is_named(regate):
    answer = ask(regate, "allow", "explain=note")
    assert (answer["result"], "explanation" in answer) == (True, False)
    assert "notes, fails, full, debug or off" in answer["warning"]["message"]


def test_serve_traces_only_when_allowed_to(bundle):
    with Server(bundle) as server:
        answers = [
            ask(server.http, "allow", "explain=notes"),
            server.http.get("/v1/query?q=data.p.once&explain=notes").json(),
        ]
    for answer in answers:
        assert answer.keys() == {"result", "warning"}
        assert "--allow-explain" in answer["warning"]["message"]


def test_run_traces_and_logs_the_decision_once(bundle, tmp_path):
    flags = ["--set=decision_logs.console=true", "-b", str(bundle)]
    with site(tmp_path, "regate") as here, here.run(*flags) as server:
        answers = [
            server.request("POST", f"/v1/data/p/allow{query}", {"input": INPUT}).json()
            for query in ("?explain=notes", "")
        ]
        ids = [answer["decision_id"] for answer in answers]
        wait_until(lambda: ids[1] in here.log_text())
        records = here.logged("Decision Log")
    assert answers[0]["explanation"]
    assert [(each["decision_id"], each["result"]) for each in records] == [(id, True) for id in ids]
