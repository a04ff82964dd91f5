"""Regate has every built-in that OPA has, with the same number of operands."""

import json
import subprocess

import pytest

from regate import Policy
from regate.rego.builtins import BUILTINS
from tests.support.requirements import require_program

# The compiler handles these itself. Each comes with a rule body that uses it.
COMPILED = {
    "eq": "x = 1",
    "assign": "x := 1",
    "print": "print(1, 2)",
    "rego.metadata.rule": "rego.metadata.rule() == {}",
    "rego.metadata.chain": "count(rego.metadata.chain()) == 1",
}


def test_names_and_arities():
    command = [require_program("opa"), "capabilities", "--current"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["builtins"]
    arities = {each["name"]: len(each["decl"].get("args", ())) for each in listed}
    assert len(arities) == 205
    assert COMPILED.keys() <= arities.keys()
    wanted = {name: arity for name, arity in arities.items() if name not in COMPILED}
    assert {name: builtin.arity for name, builtin in BUILTINS.items()} == wanted


@pytest.mark.parametrize("body", COMPILED.values(), ids=COMPILED)
def test_what_the_compiler_handles(body):
    assert Policy.compile({"t.rego": f"package t\np if {body}"}).evaluate("t/p") is True
