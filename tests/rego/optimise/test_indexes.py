"""Policies large enough for the indexes give OPA's answers, and do skip the work."""

import json
import subprocess
from random import Random

import pytest

from regate import UNDEFINED, Options, Policy, RegoError, builtin
from tests.support.corpora import comparable
from tests.support.opa import answers_for_inputs
from tests.support.requirements import require_program

SCALARS = ["a", "ab", "abc", "b/c", "", 0, 1, 2, 1.5, True, False, None]
VALUES = [*SCALARS, ["a"], ["a", 1], ["a", True], {"a": 1}]
GUARDS = [
    "input.x == {value}",
    "{value} = input.y",
    "input.x[0] == {scalar}",
    "input.x in {{{scalar}, {other}}}",
    "input.y in [{scalar}, {other}]",
    "startswith(input.x, {prefix})",
    'glob.match(concat("", [{prefix}, "*"]), [], input.y)',
    'glob.match("a*", ["/"], input.x)',
    'regex.match("^ab?c*", input.y)',
    'regex.match("^ab|c", input.x)',
    "alias == {scalar}",
    "input.x == [{scalar}, input.y]",
    "[{scalar}, _] = input.x",
    "not input.x == {scalar}",
    "input.y != {scalar}",
]
SCANS = """
by_key contains u.n if { some u in data.rows; u.k == input.x }
in_order := [i | some i, u in data.rows; input.x == u.k]
by_name := [name | some name, u in data.named; u.k == alias]
nested := [[i, j] | data.rows[i].tags[j] == input.x]
holding := [u.n | some u in data.rows; input.x in u.tags]
computed := [u.n | some u in data.rows; [u.k, 1] == [input.x, 1]; u.n != input.y]
shouted := [u.n | some u in data.rows; upper(u.k) == upper(input.x)]
constant := [u.n | some u in data.rows; u.k == true]
either contains u.n if { some u in data.rows; some k in [input.x, input.y]; u.k == k }
absent if not present
present if data.rows[_].k == input.x
kinds contains u.k if some u in data.rows
in_static_set := [k | some k in kinds; k == input.x]
groups := [[k, ns] | k := input.rows[_].k; ns := [u.n | some u in input.rows; u.k == k]]
having(k) := [u.n | some u in input.rows; u.k == k]
called := [having(k) | some k in [input.x, input.y, input.x]]
replaced := x if x := in_order with data.rows as array.reverse(data.rows)
moved := x if x := groups with input.rows as array.slice(input.rows, 0, 20)
"""


def definitions(random):
    def guard():
        parts = {name: json.dumps(random.choice(SCALARS)) for name in ("scalar", "other")}
        prefix, value = json.dumps(random.choice(SCALARS[:5])), json.dumps(random.choice(VALUES))
        return random.choice(GUARDS).format(value=value, prefix=prefix, **parts)

    heads = ["members contains {n}", 'entries["k{n}"] := {n}', "keyed[sprintf(`%d`, [{n}])] := {n}"]
    lines = [f"{h.format(n=n)} if {{ {guard()}; {guard()} }}" for h in heads for n in range(60)]
    lines += [f"allow if {{ {guard()}; {guard()}; {guard()} }}" for _ in range(25)]
    lines += [f"rank({json.dumps(f'a{n}')}) := {n}" for n in range(40)]
    lines += ['rank("a") := -1', "ranked := rank(input.x)", "default allow := false"]
    branches = " ".join(f"else := {n} if {{ {guard()}; {guard()} }}" for n in range(40))
    return "\n".join([*lines, f"first := -1 if false {branches}"])


@pytest.mark.parametrize("seed", range(3))
def test_indexed_policies_agree_with_opa(seed, tmp_path):
    random = Random(seed)
    rows = [
        {"n": n, "k": random.choice(VALUES), "tags": random.choices(VALUES, k=5)} for n in range(40)
    ]
    rows += [{}, 7]
    data = {"rows": rows, "named": {f"r{random.random()}": row for row in rows}}
    inputs = [{"x": x, "y": random.choice(VALUES), "rows": rows} for x in VALUES * 2] + [{}]
    source = f"package t\nalias := input.x\n{SCANS}\n{definitions(random)}"
    want = comparable(answers_for_inputs(tmp_path, source, data, inputs))
    for optimize in (True, False):
        policy = Policy.compile({"t.rego": source}, data=data, optimize=optimize)
        assert comparable([policy.evaluate("t", each) for each in inputs]) == want


class Counted(dict):
    """Counts how often a policy looks into it."""

    looks = 0

    def get(self, *args):
        Counted.looks += 1
        return super().get(*args)


def looks_during(decide):
    Counted.looks = 0
    decide()
    return Counted.looks


def test_a_scan_of_data_is_indexed_once_for_each_version_of_the_data():
    source = "package t\np contains u.id if { some u in data.users; u.name == input }"
    users = [Counted(id=n, name=f"u{n}") for n in range(100)]
    policy = Policy.compile({"t.rego": source}).with_data({"users": users})
    assert policy.evaluate("t/p", "u1") == [1]
    assert looks_during(lambda: policy.evaluate("t/p", "u2")) == 2
    assert policy.with_data({"users": users[5:]}).evaluate("t/p", "u2") == []


def test_a_group_by_is_linear():
    source = "package t\np := {k: ns | k := input[_].k; ns := [u.n | some u in input; u.k == k]}"
    policy, items = Policy.compile({"t.rego": source}), [Counted(k=n % 50, n=n) for n in range(500)]
    assert looks_during(lambda: policy.evaluate("t/p", items)) <= 5 * len(items)


def test_definitions_that_cannot_hold_do_not_run():
    seen = []

    @builtin("note")
    def note(number: int) -> bool:
        seen.append(number)
        return True

    rules = "".join(f'p if {{ note({n}); input.id == "{n}" }}\n' for n in range(100))
    policy = Policy.compile({"t.rego": f"package t\n{rules}"}, builtins=[note])
    assert (policy.evaluate("t/p", {"id": "42"}), seen) == (True, [42])


@pytest.mark.parametrize(
    "test",
    [
        'input.path == "/v1/s{n}/x"',
        'startswith(input.path, "/v1/s{n}/")',
        'glob.match("/*/s{n}/*", ["/"], input.path)',
        'regex.match("^/v1/s{n}/.", input.path)',
    ],
)
def test_the_work_of_a_decision_does_not_grow_with_the_definitions(test):
    def looks(count):
        rules = "".join(f"p if {test.format(n=n)}\n" for n in range(100, 100 + count))
        policy = Policy.compile({"t.rego": f"package t\n{rules}"})
        input = Counted(path=f"/v1/s{99 + count}/x")
        assert policy.evaluate("t/p", input) is True
        return looks_during(lambda: policy.evaluate("t/p", input))

    assert looks(30) == looks(300) > 0


def test_an_index_hides_no_error_that_is_asked_for():
    source = "package t\np if { some u in data.users; lower(u) == input }"
    policy = Policy.compile({"t.rego": source}, data={"users": ["A", "B", 3, "D"]})
    assert policy.evaluate("t/p", "x") is UNDEFINED
    with pytest.raises(RegoError, match="lower: operand 1 must be string"):
        policy.evaluate("t/p", "x", options=Options(strict_builtin_errors=True))


def test_a_rule_of_data_alone_still_follows_with():
    source = """package t
total := sum(data.numbers)
members contains n if some n in data.numbers
p := [total, replaced, mocked, total, listed, members]
replaced := x if x := total with data.numbers as [5]
mocked := x if x := total with sum as 9
listed := x if x := {[k, v] | v := members[k]} with members as ["a"]
"""
    policy = Policy.compile({"t.rego": source}, data={"numbers": [1, 2]})
    for _ in range(2):
        assert policy.evaluate("t/p") == [3, 5, 9, 3, [[0, "a"]], [1, 2]]


def test_calls_that_fan_out_stay_linear():
    functions = "".join(f"f{n + 1}(x) := f{n}(x) + f{n}(x)\n" for n in range(60))
    policy = Policy.compile({"t.rego": f"package t\nf0(x) := x\n{functions}p := f60(input)"})
    assert policy.evaluate("t/p", 1) == 2**60


def many(definition):
    return "\n".join(definition.format(n=n) for n in range(30))


USERS = {"users": [{"name": name} for name in "abcde"]}
GUARDED = [
    "p if { some u in data.users; count(input.roles) == 1; u.name == role }",
    "p if { some u in data.users; is_string(input.roles); u.name == lower(input.roles) }",
    many('p if {{ count(input.roles) == 1; role == "r{n}" }}'),
]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("rules", GUARDED, ids=range(len(GUARDED)))
def test_an_index_meets_no_error_that_a_test_guards_against(rules, strict, tmp_path):
    source = f"package t\nrole := r if some r in input.roles\ndefault p := false\n{rules}"
    input, options = {"roles": ["a", "b"]}, Options(strict_builtin_errors=strict)
    (tmp_path / "t.rego").write_text(source)
    (tmp_path / "data.json").write_text(json.dumps(USERS))
    query = f"data.t.p with input as {json.dumps(input)}"
    flags = ["--format=raw", "--strict-builtin-errors", "--data", tmp_path]
    run = subprocess.run([require_program("opa"), "eval", *flags, query], capture_output=True)
    policy = Policy.compile({"t.rego": source}, data=USERS)
    assert policy.evaluate("t/p", input, options=options) is json.loads(run.stdout)


@pytest.mark.parametrize(
    "rules",
    [
        "p if { some u in data.users; startswith(input, u.name); u.name == fetched }",
        many('p if {{ count(input) == 9; fetched == "r{n}" }}'),
    ],
    ids=["scan", "definitions"],
)
def test_an_index_makes_no_call_that_the_policy_would_not(rules):
    seen = []

    @builtin("fetch")
    def fetch(name: str) -> str:
        seen.append(name)
        return name

    source = f"package t\nfetched := fetch(input)\n{rules}"
    policy = Policy.compile({"t.rego": source}, data=USERS, builtins=[fetch])
    assert (policy.evaluate("t/p", "z"), seen) == (UNDEFINED, [])


@pytest.mark.parametrize("pattern", ["^ab(?i)*", r"^ab\Q\E?"])
def test_a_letter_that_a_distant_quantifier_makes_optional_is_no_prefix(pattern, tmp_path):
    source = "package t\n" + many(f"p contains {{n}} if regex.match(`{pattern}`, input)")
    got = Policy.compile({"t.rego": source}).evaluate("t", "a")
    assert [got] == answers_for_inputs(tmp_path, source, {}, ["a"])


def test_queries_leave_no_index_behind():
    policy = Policy.compile({}, data=USERS)
    for index, name in enumerate("abc"):
        assert policy.query(f'data.users[i].name == "{name}"') == [{"i": index}]
    assert not policy.store.memo
