"""Each command line runs through Regate and the real OPA, and the outcomes must agree.

To cover a command or a flag, add a row to `TABLE`. One that is not acted on goes in `DECLINED`.
"""

import base64
import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from regate.cli import regate
from tests.support.commands import Outcome, run_opa, run_regate
from tests.support.trees import write_tree

RICH = """# METADATA
# title: Shop
# authors: [Ann <ann@example.com>, {name: Bo}]
# organizations: [Example]
# related_resources: [{ref: "https://example.com", description: why}, "https://example.org/more"]
# custom: {level: 1}
package shop.orders

import data.limits as bounds # a comment

# METADATA
# description: Who may order.
# entrypoint: true
allow if {
	user := input.user
	user.roles[_] == "buyer"
	not over(input.order.total)
	every item in input.order.items { item.count > 0 }
}

over(total) := true if total > bounds.max

# METADATA
# schemas:
# - input: schema.order
reasons.late contains $"after {hour}" if {
	some hour in data.hours[input.day]
	count({day | day := input.days[_]}) > 1 with input.days as [null, {"a": 1.5}]
}

default discount := 0
"""
TRACED = """package p

allow if {
	some x in numbers.range(1, 2)
	trace(sprintf("x is %v", [x]))
	x > input.n
}

test_ok if allow with input.n as 1

test_bad if allow with input.n as 2
"""
SKIPS = """package skips

allow if {
	input.n > 1
}

allow if {
	input.n > 2
}

deny if {
	to_number(input.user) > 0
	input.n == 1
}
"""
FILES = {
    "shop/orders.rego": RICH,
    "shop/limits/data.json": '{"max": 3}',
    "shop/.manifest": '{"revision": "r2", "roots": ["shop", "limits"], "metadata": {"a": 1}}',
    "messy/a.rego": "package a\nimport rego.v1\np:=1 # why\n",
    "messy/b/.c.rego": "package c\n\nq := 2\n",
    "messy/b.d.rego": "\ufeffpackage d\r\n\r\nq := `é`\r\n",
    "messy/notes.txt": "not Rego",
    "custom.rego": "package custom\np := my.function(1)\n",
    "gate/gate.rego": """package system
main := input.n
deny contains "too many" if input.n > 3
clash := 1 if input.n
clash := 2 if input.n
""",
    "inputs/a.json": '{"n": 1}',
    "inputs/more/b.yaml": "'n': 5\n",
    "inputs/more/c.json": "{}",
    "inputs/notes.txt": "not an input",
    "keywords.rego": "package p.if\nimport data.a.in as b\na.else.c := data.x.not.f(input.if)\n",
    "schemas/order.json": '{"properties": {"day": {}, "days": {}}}',
    "user.json": '{"properties": {"user": {"type": "string"}}}',
    "traced/p.rego": TRACED,
    "skips.rego": SKIPS,
    "wrong.json": '{"builtins": 5}',
    "claims.json": '{"keyid": "ci", "scope": "write"}',
    "capabilities.json": '{"features": ["rego_v1"]}',
}
STDIN = {"fmt": "package a\np:=1", "exec": '{"n": 2}'}


def status(_stdout):
    """Only the exit status and the files are compared."""


def text(stdout):
    return stdout


def without(*names):
    """JSON, less the fields that have these names."""

    def kept(pairs):
        return {name: value for name, value in pairs if name not in names}

    return lambda stdout: json.loads(stdout, object_pairs_hook=kept)


def builtins(stdout):
    """Regate has no descriptions, some wider types, and more that it takes to vary."""
    listed = without("description", "categories", "nondeterministic")(stdout)
    for builtin in listed["builtins"]:
        builtin["decl"] = len(builtin["decl"].get("args", ()))
    return listed


def of_release(stdout):
    """Regate has no Wasm, and marks what is deprecated today."""
    return without("wasm_abi_versions", "deprecated")(json.dumps(builtins(stdout)))


def field_names(stdout):
    names = {line.partition(":")[0] for line in stdout.splitlines()}
    return names & {"Version", "Platform", "Rego Version", "WebAssembly"}


def steps(stdout):
    """The lines of a trace, and those that count tests."""
    found = re.findall(r"(?m)^ *(\S+:\d+) +((?:\| )*\w+ .*?) *$|^([A-Z]+(?:: \d.*)?)$", stdout)
    assert found
    return re.sub(r"__local\d+__", "_", str(found))


def events(stdout):
    """OPA numbers bodies and names variables in its own way."""
    return without("QueryID", "ParentID", "Locals", "LocalMetadata", "Node", "duration")(stdout)


def counts(stdout):
    report = without("total_time_ns", "total_time_ns_stats", "col")(stdout)
    timers = report.pop("metrics", None) or report.pop("aggregated_metrics")
    return report, type(timers["timer_rego_query_eval_ns"]) is int


def layout(stdout):
    """The words and the JSON keys, less the figures and what is about memory or loading."""
    kept = re.sub(
        r"B/op|allocs/op|Mem\w+|Bytes|timer_rego_(load|module|query_parse)\w+", "", stdout
    )
    return re.findall(r"[A-Za-z][\w./%]{3,}", kept)


def places(stdout):
    """OPA's places for a template string's text, and within an annotation, are not theirs."""
    return without("parts", "schemas")(stdout)


data = without()
summary = without("builtins")  # OPA also lists the built-ins that its compiler brings in
decisions = without("decision_id", "location", "message")
SIGN = "sign --signing-key secret --signing-alg HS256"

TABLE = [
    ("fmt messy", text),
    ("fmt", text),
    ("fmt -w messy", text),
    ("fmt --list ./messy/", text),
    ("fmt -l -w --fail messy", text),
    ("fmt --fail -w messy", text),
    ("fmt --fail messy/b", text),
    ("fmt --diff --fail messy", status),
    ("fmt -d messy/b", text),
    ("fmt --drop-v0-imports --check-result=false messy/a.rego", text),
    ("fmt -w old.rego", text),
    ("fmt --v0-compatible old.rego", text),
    ("fmt --v0-v1 -w old.rego", text),
    ("fmt --rego-v1 --v1-compatible plain", text),
    ("fmt -w messy/a.rego broken.rego plain", text),
    ("fmt missing.rego", text),
    ("fmt --capabilities v1.5.0 keywords.rego", text),
    ("fmt --capabilities v1.6.0 keywords.rego", text),
    ("fmt --capabilities v9 keywords.rego", status),
    ("parse shop/orders.rego", text),
    ("parse -f json shop/orders.rego", data),
    ("parse --format=json --json-include=-comments messy/a.rego", data),
    ("parse --v0-compatible -f json old.rego", data),
    ("parse -f json --json-include locations,-comments shop/orders.rego", places),
    ("parse -f json --json-include locations keywords.rego", data),
    ("parse -f json --json-include locations messy/a.rego", data),
    ("parse broken.rego", text),
    ("parse", text),
    ("deps -b shop data.shop.orders.allow", text),
    ("deps -d policy --ignore *_test.rego -f json data", data),
    ("deps -d shop -f json data.shop.orders.reasons", data),
    ("deps input.a[x].b", text),
    ("deps -f json 1", data),
    ("deps -d unsafe.rego data", text),
    ("inspect shop", text),
    ("inspect -a shop", text),
    ("inspect -a -f json shop", summary),
    ("inspect packed.tar.gz", text),
    ("inspect -f json packed.tar.gz", summary),
    ("inspect -f json second", summary),
    ("inspect --v0-compatible old.rego", text),
    ("inspect custom.rego", text),
    ("inspect unsafe.rego", text),
    ("inspect broken.rego", text),
    ("inspect missing", text),
    ("capabilities --current", builtins),
    ("capabilities --current --v0-compatible", builtins),
    ("capabilities --version v1.17.0", of_release),
    ("capabilities --version v0.58.0", of_release),
    ("capabilities --version v99.0.0", text),
    ("capabilities --file capabilities.json", data),
    ("capabilities --file list.json", text),
    ("capabilities --file wrong.json", text),
    ("version", field_names),
    (f"{SIGN} -b shop", text),
    (f"{SIGN} -b ./bundle/ policy -o plain --claims-file claims.json", text),
    (f"{SIGN} -b packed.tar.gz", text),
    (f"{SIGN} shop", status),
    (f"{SIGN} -b missing", status),
    ("sign -b shop", status),
    ("exec -b gate inputs", decisions),
    ("exec -b gate --fail inputs", decisions),
    ("exec -b gate -I --fail-defined --timeout 1m -f json", decisions),
    ("exec -b gate --decision system/deny --fail-non-empty inputs/a.json", decisions),
    ("exec -b gate --set default_decision=/system/deny --fail-non-empty inputs", decisions),
    ("exec -b gate --decision system/clash --fail-defined inputs/a.json", decisions),
    ("exec -b missing inputs", text),
    ("exec -b gate --fail --fail-defined inputs", text),
    ("completion bash", status),
    ("check --strict unused.rego", text),
    ("check -s schemas shop", text),
    ("check -s user.json shop", text),
    ("check --schema missing.json plain", text),
    ("check --capabilities capabilities.json plain", text),
    ("check --capabilities v1.11.0 shop", text),
    ("check --v0-v1 plain", text),
    ("check --v0-v1 policy", text),
    ("eval -s user.json -i ada.json input.user", data),
    ("eval -s user.json -b bundle data.b.over", status),
    ("eval -s missing.json 1", status),
    ("eval --capabilities v1.12.0 array.flatten([])", status),
    ("test -s user.json -b bundle", text),
    ("test --capabilities v1.0.0 -b bundle", text),
    ("build -t rego -e d/x -O 1 -o /dev/null plain", text),
    ("build -e d/y -O 1 -o /dev/null plain", status),
    ("build --capabilities v1.11.0 -o /dev/null shop", status),
    ("eval -b bundle -i ada.json --fail-defined data.b.over", data),
    ("test -b bundle", text),
    ("test traced --explain fails", steps),
    ("test traced --explain=notes -v -t rego", steps),
    ("test traced --explain notes -f json -r test_ok --sort duration", events),
    ("test traced -r test_ok --count 2", text),
    ("test traced -r test_ok --bench -f gobench --benchmem=false", layout),
    ("test traced --bench --coverage", text),
    ("eval -d traced -i ada.json --explain fails -f pretty data.p.allow", steps),
    ("eval -d traced -i inputs/a.json --explain notes data.p.allow", events),
    ("eval -d traced -i inputs/a.json --explain full -f raw data.p.allow", text),
    ("eval -d traced --explain off data.p.test_ok", data),
    ("eval -d traced --profile-sort num_eval,line data.p.test_ok", counts),
    ("eval -d traced --profile-sort line --profile-limit 2 --count 2 data.p.test_bad", counts),
    ("eval -d traced --profile --profile-sort line -f pretty data.p.test_ok", layout),
    ("eval --metrics 1", counts),
    ("eval -d traced --coverage data.p.test_ok", data),
    ("eval -d traced --coverage -f pretty data.p.test_bad", text),
    ("eval -d traced --coverage --profile-sort line data.p.test_ok", counts),
    ("eval -d skips.rego -i ada.json --coverage data.skips.allow", data),
    ("eval -d skips.rego -i ada.json --coverage --disable-early-exit data.skips.allow", data),
    ("eval -d skips.rego -i ada.json --coverage --disable-indexing data.skips.deny", data),
    (
        "eval -d skips.rego -i ada.json --strict-builtin-errors --disable-indexing data.skips",
        status,
    ),
    (
        "eval -d skips.rego --explain fails --disable-indexing -f pretty data.skips.deny",
        steps,
    ),
    ("eval -t rego -O 1 -e d/x -d plain --pretty-limit 5 -f pretty x=data.d", text),
    ("eval --partial -s user.json input.name", status),
    ("eval --partial --capabilities v1.12.0 array.flatten(input)", status),
    ("eval --capabilities v0.70.0 1", status),
    ("eval --capabilities v0.70.0 --v0-compatible 1", data),
    ("check --capabilities v0.70.0 -b second", text),
    ("test --capabilities v0.70.0 messy/a.rego", text),
    ("test --bench -s user.json -b bundle", text),
    ("build --capabilities v0.70.0 -o /dev/null messy/a.rego", status),
    ("bench --partial -s user.json input.name", status),
    ("help fmt", status),
    ("bench -i ada.json count(numbers.range(input.n,50000))", layout),
    ("bench -f json --fail=false numbers.range(1,50000)[50000]", layout),
    ("bench -d traced data.p.allow", status),
    ("bench -s user.json input.name", status),
    ("bench -f json x", status),
    ("bench", text),
    ("run --skip-version-check missing", status),
]
# The flags of OPA's that Regate does not act on, and a command line that passes without them.
DECLINED = {
    "bench 1": {
        "is not supported": ["--e2e"],
        "has no effect": [
            *("--benchmem", "--config-file=c", "--optimize-store-for-read-speed"),
            *("--shutdown-grace-period=1", "--shutdown-wait-period=1"),
        ],
    },
    "build -o /dev/null plain": {
        "is not supported": ["--signing-plugin=p"],
        "has no effect": [
            "--debug",
            "--partial-namespace=p",
            "--prune-unused",
            "--wasm-include-print",
        ],
    },
    "eval 1": {
        "has no effect": [
            *("--entrypoint=a/b", "--optimize=1", "--optimize-store-for-read-speed"),
            *("--pretty-limit=9", "--var-values"),
        ]
    },
    "run": {"has no effect": ["--h2c", "--optimize-store-for-read-speed", "--pprof"]},
    f"{SIGN} -b shop": {"is not supported": ["--signing-plugin=p"]},
    "test policy": {"has no effect": ["--benchmem", "--parallel=2"]},
    "version": {"has no effect": ["--check"]},
}


def run_either(program, arguments):
    stdin = STDIN.get(arguments[0], "")
    if program is run_regate and arguments[0] == "exec":  # it sets up logging for its process
        command = [sys.executable, "-m", "regate", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
        return Outcome(done.returncode, done.stdout, done.stderr)
    return program(*arguments, stdin=stdin)


def content_of(file):
    if file.name != ".signatures.json":
        return file.read_bytes()
    [token] = json.loads(file.read_text())["signatures"]
    header, claims = (json.loads(base64.urlsafe_b64decode(f"{x}==")) for x in token.split(".")[:2])
    return header["alg"], claims | {"files": sorted(claims["files"], key=str)}


@pytest.mark.parametrize(("line", "view"), TABLE, ids=[line for line, _ in TABLE])
def test_both_programs_agree(line, view, workspace, monkeypatch):
    write_tree(workspace, FILES)
    outcomes = []
    for program in (run_regate, run_opa):
        monkeypatch.chdir(folder := shutil.copytree(workspace, workspace.parent / program.__name__))
        outcome = run_either(program, shlex.split(line))
        files = (path for path in folder.rglob("*") if path.is_file())
        written = {str(path.relative_to(folder)): content_of(path) for path in files}
        outcomes.append((outcome.status, view(outcome.stdout.replace("\r\n", "\n")), written))
    assert outcomes[0] == outcomes[1]


def test_every_flag_of_opas_is_in_the_help_or_declined():
    commands = run_opa("--help").stdout.partition("Available Commands:")[2].partition("Flags:")[0]
    names = re.findall(r"(?m)^  (\w+)", commands)
    assert "eval" in names
    for name in names:
        listed = run_opa(name, "--help").stdout.partition("\nFlags:\n")[2]
        command = regate.get_command(regate.context_class(regate), name)
        ours = {flag: param for param in command.params for flag in param.opts}
        declined = {flag.partition("=")[0] for line, flag, _ in declined_flags() if line[0] == name}
        hidden = set()
        for short, long in re.findall(r"(?m)^ +(?:(-\w), )?(--(?!help)\S+)", listed):
            assert ours[short or long] is ours[long], (name, long)
            hidden |= {long} if ours[long].hidden else set()
        assert hidden == declined, name


def declined_flags():
    for line, groups in DECLINED.items():
        for verdict, flags in groups.items():
            yield from ((line.split(), flag, verdict) for flag in flags)


@pytest.mark.parametrize(("line", "flag", "verdict"), list(declined_flags()), ids=str)
def test_a_declined_flag_is_named(line, flag, verdict, workspace):
    write_tree(workspace, FILES)
    outcome = run_regate(*line, flag)
    assert f"{flag.partition('=')[0]} {verdict}" in outcome.stderr
    assert outcome.status == (verdict == "is not supported")
