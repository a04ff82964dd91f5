"""Coverage is OPA's, line for line. `REGATE_WHOLE_REPOSITORIES=1` leaves out no file."""

import json
import os
import re
import tarfile

import pytest

from tests.differential.coverage import compare, suite
from tests.support.commands import run_opa, run_regate
from tests.support.requirements import require_shared
from tests.support.trees import write_tree

PROGRAMS = 12
WHOLE = bool(os.environ.get("REGATE_WHOLE_REPOSITORIES"))

# Each is a package of its own. A line is one thing that OPA may count or not.
POLICIES = {
    "no_input": """
default on := false
on if {
    "flag" in object.keys(input)
}
test_off if not on""",
    "value_on_the_next_line": """
greeting :=
    "hello"
computed :=
    [
    input.x]
unread :=
    1
test_a if { greeting == "hello"; not computed }""",
    "unindexed_definitions_come_first": """
allow if {
    input.user == "ada"
}
allow if {
    startswith(input.user, "a")
}
test_a if allow with input.user as "ada\"""",
    "early_exit_depends_on_the_candidates": """
level := 1 if {
    input.a
}
level := 1 if {
    input.a
    true
}
level := 2 if {
    input.b
}
test_a if level == 1 with input.a as true""",
    "a_collection_passes_for_its_member": """
p if {
    input.v == 1
}
p if {
    input.v = [2, _]
}
p if {
    input.v in {3, 4}
}
p if {
    glob.match("a.*", [], input.v)
}
test_a if not p with input.v as [1]
test_b if not p with input.v as "b.c\"""",
    "arguments_and_else": """
f(x) := 1 if {
    x == "a"
} else := 2 if {
    x == "b"
} else :=
    3
default g(_) := 0
test_a if { f("b") == 2; g(1) == 0 }""",
    "every_definition_of_a_member": """
names contains "a" if {
    true
}
names contains "a" if {
    1 < 2
}
names contains "b" if {
    true
}
test_a if names["a"]""",
    "a_key_that_is_partly_known": """
deny contains {"id": "A", "msg": "a"} if {
    true
}
deny contains {"id": "B", "msg": "b"} if {
    true
}
deny contains found if {
    found := {"id": "C", "msg": "c"}
    true
}
test_a if deny[{"id": "A", "msg": _}]""",
    "through_a_computed_package": """
test_a if data.computed[_].names["a"]""",
    "a_comprehension_is_indexed": """
members(team) := [name |
    some user in [{"team": "a", "name": "ada"}]
    user.team == team
    name := user.name
]
unlike if input.s == [x |
    some x in [1]
]
test_a if { members("b") == []; not unlike with input.s as "text" }""",
    "continued_lines": """
# METADATA
# title: depth
depth := n if {
    n := count(
        rego.metadata.chain(),
    )
    every x in
        [1] { x == 1 }
    some y in
        [1, 2]
    print(y,
        2)
    $"{
        1}{
        n}{
        input.y}"
}
partly := {
    "b": input.b,
    "a": input.missing,
}
test_a if { depth == 1; not partly with input.b as 1 }""",
}
COMPUTED = 'package computed.p\nnames contains "a" if {\ntrue\n}\nnames contains "b" if {\ntrue\n}'


def test_what_opa_counts(workspace):
    files = {f"{name}.rego": f"package {name}{text}\n" for name, text in POLICIES.items()}
    write_tree(workspace / "counted", files | {"computed.rego": COMPUTED})
    assert compare("counted") == []


def test_the_threshold_falls_where_opas_does(workspace):
    write_tree(workspace / "one", {"p.rego": f"package p{POLICIES['no_input']}\n"})
    for threshold, status in (("50", 0), ("50.01", 2)):
        arguments = "test", "one", "--threshold", threshold
        assert (run_regate(*arguments).status, run_opa(*arguments).status) == (status, status)


def test_random_programs(workspace):
    found = [compare(str(write_tree(workspace / f"r{n}", suite(0, n)))) for n in range(PROGRAMS)]
    assert not any(found)
    assert found.count([]) > PROGRAMS / 2


@pytest.mark.parametrize(
    ("name", "flags", "part"),
    [
        ("scubagoggles", [], r"(?i)utils|/meet|/sites"),
        ("regula", ["--v0-compatible"], r"rego/lib/|/k8s/"),
    ],
)
def test_repositories(workspace, name, flags, part):
    with tarfile.open(require_shared(f"corpora/repositories/{name}.tar.gz")) as archive:
        members = [each for each in archive if WHOLE or re.search(part, each.name)]
        archive.extractall(workspace / name, members, filter="data")
    arguments = [*flags, "--timeout", "60s", name]
    results = json.loads(run_regate("test", "-f", "json", *arguments).stdout)
    passing = [f"{t['package']}.{t['name']}" for t in results if not {"fail", "error"} & t.keys()]
    assert len(passing) > 10
    if len(passing) < len(results):  # or neither would report coverage
        arguments += ["--run", f"^({'|'.join(map(re.escape, passing))})$"]
    assert compare(*arguments) == []
