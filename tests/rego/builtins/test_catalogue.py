"""The table of built-ins says what their functions do, and a policy loads only those it calls."""

import subprocess
import sys

import pytest

from regate.rego.catalogue import CATALOGUE
from tests.support.catalogue import declarations, row

IMPORTS = """
import sys
from regate import Policy

def families():
    return {name.split(".")[3] for name in sys.modules if name.startswith("regate.rego.builtins.")}

policy = Policy.compile({"t.rego": "package t\\n" + sys.argv[1]})
compiled = families()
assert policy.evaluate("t/p", "1.0.0") is True
assert families() == compiled
print(*compiled)
"""


def test_the_table_is_up_to_date():
    listed, defined = ([row(*each) for each in t.items()] for t in (CATALOGUE, declarations()))
    assert listed == defined, "run `make stubs`"


@pytest.mark.parametrize(
    "rule",
    [
        "p := semver.is_valid(input)",
        "p if is_string(input) with is_string as semver.is_valid",
        "p if semver.is_valid(input)\nq if p with semver.is_valid as false",
    ],
)
def test_compiling_loads_the_families_that_a_policy_calls(rule):
    loaded = subprocess.check_output([sys.executable, "-c", IMPORTS, rule], text=True).split()
    assert "semver" in loaded
    assert {"crypto", "graphql", "http", "jwt", "time"}.isdisjoint(loaded)
