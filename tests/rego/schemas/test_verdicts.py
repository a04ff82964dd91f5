"""With schemas, `regate check` refuses the files that the real OPA refuses."""

import json
import os
from random import Random

import pytest

from tests.rego.schemas.random_programs import program
from tests.rego.typecheck.judge import opa_errors
from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree

PROGRAMS = int(os.environ.get("REGATE_SCHEMA_PROGRAMS", 150))
STRING, NUMBER = {"type": "string"}, {"type": "number"}


def record(**properties):
    return {"type": "object", "properties": properties}


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


def block(*entries, scope=None):
    lines = ["METADATA", *([f"scope: {scope}"] if scope else []), "schemas:"]
    return "".join(f"# {line}\n" for line in (*lines, *(f"- {each}" for each in entries)))


SCHEMAS = {
    "a.json": record(a=STRING),
    "deep/b.yaml": record(b=NUMBER),
    "with-dash.json": record(c=STRING),
    "wide.json": record(**{f"k{n}": record(v=NUMBER) for n in range(300)}),
    "tree.json": ref("t") | {"definitions": {"t": record(v=STRING, kids={"items": ref("t")})}},
    "both.json": {"allOf": [ref("a"), record(b=STRING)], "definitions": {"a": record(a=STRING)}},
    "lookahead.json": record(a=STRING | {"pattern": "(?=a)"}),
    "invalid.json": {"type": "text"},
    "clash.json": record(unread={"allOf": [STRING, NUMBER]}),
}
A, B = "input: schema.a", "input: schema.deep.b"
# The modules of each case. In them, P is a package of the case's own.
CASES = [
    [f"package P\n{block(A)}r if input.a"],
    [f"package P\n{block(A)}r if input.b"],
    [f"package P\n{block(A)}r if input.a\nr if input.b"],
    [f"package P\n{block(A)}r if input.a else := input.b"],
    [f"package P\n{block(A, scope='document')}r if input.a else := input.b"],
    [f"package P\n{block(A, scope='document')}r if input.a", "package P\nr if input.b"],
    [f"package P\n{block(A, scope='document')}r if input.a", "package P\nq if input.b"],
    [f"package P\n{block(A, scope='document')}r[input.a] := 1\nr[input.b] := 1"],
    [f"{block(A)}package P", "package P\nr if input.b"],
    [f"{block(A)}package P", "package P.sub\nr if input.b"],
    [f"{block(A, scope='subpackages')}package P", "package P.sub\nr if input.b"],
    [f"{block(A, scope='subpackages')}package P\nr if input.b"],
    [f"{block(A, scope='subpackages')}package P", f"{block(B)}package P.sub\nr if input.b"],
    [f"{block(A)}package P\n{block(B)}r if input.b"],
    [f"{block(A)}package P\n{block(B)}r if input.a"],
    [f"package P\n{block(A)}\n{block(B)}r if input.b"],
    [f"package P\n{block(A)}\n{block(B)}r if input.a"],
    [f"{block(A)}package P\nimport input as i\nr if i.b"],
    [f"{block(A)}package P\nimport input.b\nr if b"],
    [f"{block(A)}package P\nr if input.b with input as {{}}"],
    [f"{block(A)}package P\nf(x) := x.b\nr if f(input)"],
    [f"{block(A)}package P\nf(_) := input\nr if f(1).b"],
    [f"{block(A)}package P\nall := input", "package P.sub\nr if data.P.all.b"],
    [f"{block('data.acl: schema.a')}package P\nq := {{`x`: 1}}\nr if [data.acl.a, q.x, data.z]"],
    [f"{block('data.acl: schema.a')}package P\nq := {{`x`: data.acl}}\nr if q.x.y"],
    [f"{block('data.acl: schema.a')}package P\nf(x) := x\nr if f(data.acl.b)"],
    [f"{block('data.acl: schema.a')}package P\nf(x) := x\nr if f(data.acl.a)"],
    [block('input: schema["with-dash"]') + "package P\nr if input.c"],
    [f"{block('input: schema.missing')}package P\nr := 1"],
    [f"{block('input: schema.invalid')}package P\nr := 1"],
    [f"{block('input: schema.invalid')}package P"],
    [f"{block('input: schema.clash')}package P\nr := 1"],
    [f"{block('input: schema.lookahead')}package P\nr if input.a"],
    [f"{block('input: schema.both')}package P\nr if input.a == input.b"],
    [f"{block('input: schema.both')}package P\nr if input.c"],
    [f"{block('input: schema.wide')}package P\nr if input.k299.v"],
    [f"{block('input: schema.wide')}package P\nall := [input]\nr if all[0].k299.w"],
    [f"{block('input: schema.wide')}package P\nr if input[_].w"],
    [f"{block('input: schema.tree')}package P\nr if input.kids[_].kids[0].v"],
    [f"{block('input: schema.tree')}package P\nr if input.kids[_].kids[0].w"],
    [f"{block('input: schema.tree')}package P\nr if input.kids[0].kids == 1"],
]


def faults(run, *arguments):
    stderr = run("check", "-f", "json", "-m", "-1", *arguments).stderr
    errors = json.loads(stderr or "{}").get("errors", ())
    return {(each["location"]["file"], each["location"]["row"], each["code"]) for each in errors}


def test_scopes_names_and_large_schemas(tmp_path, monkeypatch):
    files = {f"schemas/{name}": json.dumps(schema) for name, schema in SCHEMAS.items()}
    for number, modules in enumerate(CASES):
        for index, text in enumerate(modules):
            files[f"p/{number}_{index}.rego"] = text.replace("P", f"p{number}")
    monkeypatch.chdir(write_tree(tmp_path, files))
    want = faults(run_opa, "-s", "schemas", "p")
    assert len(want) > len(CASES) / 2
    assert faults(run_regate, "-s", "schemas", "p") == want


def test_random_schemas(tmp_path, monkeypatch):
    random = Random(1)
    programs = [program(random) for _ in range(PROGRAMS)]
    # An unsafe variable would stop both before the types.
    programs = [each for each in programs if not _is_unsafe(each.rpartition("\n")[2])]
    want = opa_errors(programs, tmp_path)
    monkeypatch.chdir(tmp_path)
    differing = [
        (text, messages)
        for index, (text, messages) in enumerate(zip(programs, want, strict=True))
        if messages is not None  # OPA crashes on some recursive schemas
        and run_regate("check", "--no-compile-cache", f"t{index}.rego").status != bool(messages)
    ]
    assert differing == []
    assert 0.25 < sum(map(bool, want)) / len(want) < 0.75


def _is_unsafe(rule):
    return "[_]" in rule and any(word in rule for word in ("not ", "print", "$"))


@pytest.mark.parametrize(
    "schema",
    [
        record(v=STRING, n={"$ref": "#"}),
        ref("a") | {"definitions": {"a": record(v=STRING, n={"allOf": [ref("a")]})}},
    ],
)
def test_recursion_that_overflows_opas_stack_is_followed(schema, tmp_path):
    head = f"package t\n{block(f'input: {json.dumps(schema)}')}"
    write_tree(
        tmp_path,
        {"good.rego": f"{head}r if input.n.n == input.n", "bad.rego": f"{head}r if input.n.n.w"},
    )
    assert run_regate("check", str(tmp_path / "good.rego")).status == 0
    assert "undefined ref: input.n.n.w" in run_regate("check", str(tmp_path / "bad.rego")).stderr
