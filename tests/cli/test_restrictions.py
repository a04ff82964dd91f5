"""`--capabilities` and `check --v0-v1`, judged by the real OPA."""

import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from regate.rego.restrictions.capabilities import parse_capabilities
from regate.rego.restrictions.releases import capabilities_of
from tests.support.admission import as_yaml, template
from tests.support.commands import run_opa, run_regate
from tests.support.web import serving

V0 = "--v0-compatible --capabilities"
STRING = {"type": "string"}
SHOUT = {"name": "acme.shout", "decl": {"type": "function", "args": [STRING], "result": STRING}}


@pytest.fixture(scope="module")
def current():
    return json.loads(run_opa("capabilities", "--current").stdout)


@pytest.fixture
def write_capabilities(current):
    def write(without=(), **fields):
        builtins = [each for each in current["builtins"] if each["name"] not in without]
        Path("c.json").write_text(json.dumps(current | {"builtins": [*builtins, SHOUT]} | fields))

    return write


def agreed_status(flags, rules):
    Path("p.rego").write_text(f"package p\n{rules}\n")
    line = ["check", *flags.split(), "p.rego"]
    ours, theirs = run_regate(*line), run_opa(*line)
    assert ours.status == theirs.status, ours.stderr + theirs.stderr
    return ours.status


def test_versions_have_what_opa_says():
    listed = run_opa("capabilities").stdout.split()
    last_v0 = capabilities_of("v0.70.0")
    for version in listed if os.environ.get("REGATE_ALL_RELEASES") else [*listed[::16], listed[-1]]:
        document = json.loads(run_opa("capabilities", "--version", version).stdout)
        ours, theirs = capabilities_of(version), parse_capabilities(document)
        if "rego_v1" in theirs.features:  # OPA no longer lists what this one implies
            theirs = replace(
                theirs,
                features=theirs.features | last_v0.features,
                future_keywords=theirs.future_keywords | last_v0.future_keywords,
            )
        assert ours == theirs, version
    assert all(map(capabilities_of, listed))


@pytest.mark.parametrize(
    ("flags", "rules", "status"),
    [
        ("--capabilities v0.70.0", "r := 1", 1),
        ("--capabilities v0.59.0", "import rego.v1\nr if true", 1),
        ("--capabilities v0.70.0", "r { true }", 1),
        ("--capabilities v0.70.0 --v0-v1", "r := 1", 0),
        ("--capabilities v0.58.0 --v0-v1", "import rego.v1", 1),
        ("--capabilities v1.0.0", "r := array.flatten([])", 1),
        ("--capabilities v1.13.0", "r := array.flatten([])", 0),
        ("--capabilities v1.0.0", "r if true with array.flatten as 1", 1),
        ("--capabilities v1.0.0", "r := input.if", 1),
        ("--capabilities v1.0.0", 'import future.keywords.if\na.b[c] := input["if"] if c := 1', 0),
        ("--capabilities v1.6.0", "r := input.default", 0),
        ("--capabilities v1.11.0", 'r := $"a"', 1),
        ("--capabilities v1.16.0", "import future.keywords.not", 1),
        (f"{V0} v0.70.0", "import rego.v1\nr if contains(`a`, `b`)", 0),
        (f"{V0} v0.70.0", "r := input.if", 0),
        (f"{V0} v0.70.0", "import future.keywords.every\nr := input.in", 1),
        (f"{V0} v0.58.0", "import rego.v1", 1),
        (f"{V0} v0.40.0", "import future.keywords.if", 1),
        (f"{V0} v0.40.0", "import future.keywords\nr if { true }", 1),
        (f"{V0} v0.40.0", "import future.keywords\nr { 1 in [contains(`a`, input.if)] }", 0),
        (f"{V0} v0.45.0", "a.b := 1", 0),
        (f"{V0} v0.45.0", "a.b.c := 1", 1),
        (f"{V0} v0.45.0", "a.f(x) := x", 1),
        (f"{V0} v0.50.0", "a.b[x] := 1 { x := 1 }", 0),
        (f"{V0} v0.50.0", "a[x].c := 1 { x := 1 }", 1),
        ("--v0-v1", "import rego.v1\nr if true", 0),
        ("--v0-v1", "import future.keywords\nr contains input.if if true", 0),
        ("--v0-v1", "r := 1", 0),
        ("--v0-v1", "r := true if { input.a }", 1),
        ("--v0-v1", "import future.keywords.if\nr if input.a in input.b", 1),
        ("--v0-v1", "r := any([])", 1),
        ("--v0-v1", 'import rego.v1\nr := $"a"', 1),
        ("--v0-v1 --v0-compatible", "r { true }", 1),
    ],
)
def test_versions(flags, rules, status):
    assert agreed_status(flags, rules) == status


@pytest.mark.parametrize(
    ("without", "rules", "status"),
    [
        ((), 'r := acme.shout("a")', 0),
        ((), 'r := acme.whisper("a")', 1),
        ((), "r := acme.shout(1)", 1),
        ((), 'r := abs(acme.shout("a"))', 1),
        (["http.send"], "r := [x | x := http.send({})]", 1),
        (["http.send"], "r if count([]) with count as http.send", 1),
        (["equal"], "r if input.a == 1", 1),
        (["eq"], "r if input.a = 1", 1),
        (["rego.metadata.rule"], "r := rego.metadata.rule()", 1),
    ],
)
def test_a_file(without, rules, status, write_capabilities):
    write_capabilities(without)
    assert agreed_status("--capabilities c.json", rules) == status


def test_the_cache_does_not_outlast_the_capabilities(write_capabilities):
    Path("p.rego").write_text("package p\nr := count([])")
    for without, status in ([], 0), (["count"], 1), ([], 0):
        write_capabilities(without)
        assert run_regate("check", "--capabilities", "c.json", "p.rego").status == status


@pytest.mark.parametrize(
    "line",
    [
        *("eval count([])", "eval --partial count(input)", "eval --plan count([])"),
        *("eval --coverage -d p.rego 1", "bench count([])", "bench --partial count(input)"),
        *("test p.rego", "test --bench p.rego", "build p.rego", "check t.yaml", "build t.yaml"),
    ],
)
def test_each_command_refuses_what_is_not_listed(line, write_capabilities):
    write_capabilities(["count"])
    Path("p.rego").write_text("package p\nr := count([])")
    Path("t.yaml").write_text(as_yaml(template('violation contains {"msg": ""} if count([])')))
    outcome = run_regate(*line.split(), "--capabilities", "c.json")
    assert outcome.status
    assert "undefined function count" in outcome.stdout + outcome.stderr


def test_a_builtin_that_is_only_declared_fails_the_decision(write_capabilities):
    write_capabilities()
    outcome = run_regate("eval", "--capabilities", "c.json", 'not acme.shout("a")')
    assert outcome.status == 2
    assert "unsupported built-in: acme.shout" in outcome.stdout


@pytest.mark.parametrize(
    ("allow_net", "flags", "is_sent"),
    [
        (None, "", True),
        ([], "", False),
        (["127.0.0.1"], "", True),
        (["localhost"], "--allow-host 127.0.0.1", False),
        (["127.0.0.1"], "--allow-host localhost", False),
    ],
)
def test_allow_net(allow_net, flags, is_sent, write_capabilities):
    write_capabilities(allow_net=allow_net)
    with serving() as server:
        call = f'http.send({{"method": "GET", "url": "{server.url()}"}})'
        Path("p.rego").write_text(f"package p\ntest_sends if {call}")
        for line in (["eval", "--fail", call], ["test", "p.rego"]):
            outcome = run_regate(*line, "--capabilities", "c.json", *flags.split())
            assert (outcome.status == 0) == is_sent
        assert len(server.requests) == 2 * is_sent


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("{", "c.json:1"),
        ("[]", "Expected `object`"),
        ('{"allow_nets": []}', "unknown field `allow_nets`"),
        ('{"builtins": [{"name": "a"}]}', "`decl` - at `$.builtins[0]`"),
        ('{"builtins": [{"name": "a", "decl": {"result": {"type": "text"}}}]}', "type 'text'"),
    ],
)
def test_a_faulty_file_is_named(content, complaint):
    Path("c.json").write_text(content)
    outcome = run_regate("check", "--capabilities", "c.json", "plain")
    assert outcome.status == 1
    assert complaint in outcome.stderr


@pytest.mark.parametrize("name", ["1.0.0", "v0.16.0", "v0.71.0", "v1.18.0", "missing.json", ""])
def test_an_unknown_version_is_refused(name):
    assert "no file, and no version" in run_regate("check", "--capabilities", name, "plain").stderr


def test_a_manifests_version_wins_over_v0_v1_with_a_warning():
    assert run_opa("check", "--v0-v1", "-b", "second").status == 0
    outcome = run_regate("check", "--v0-v1", "-b", "second")
    assert outcome.status == 0
    assert "c.rego:1:1: rego_version_warning" in outcome.stderr
