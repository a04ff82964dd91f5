"""Plans as text, and that the same policy always gives the same plans and code.

After a change to the compiler, run these with `REGATE_UPDATE_GOLDEN=1` and read the difference.
"""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from regate import Policy
from regate.rego.compiler import plans_of
from regate.rego.ir.printer import plans_text
from regate.rego.query import QueryText
from regate.rego.syntax import parse_query
from tests.support.commands import run_regate
from tests.support.requirements import ROOT

GOLDEN = Path(__file__).with_name("golden")
PACK = ROOT / "policies" / "pod-security"
POLICIES = sorted(path.stem for path in GOLDEN.glob("*.rego"))


def compiled(name, **options):
    text = (GOLDEN / f"{name}.rego").read_text(encoding="utf-8")
    return Policy.compile({f"{name}.rego": text}, lazy=True, **options)


@pytest.mark.parametrize("optimize", [True, False], ids=["optimised", "plain"])
@pytest.mark.parametrize("name", POLICIES)
def test_golden_plans(name, optimize):
    text = compiled(name, optimize=optimize).plan(f"data.{name}") + "\n"
    file = GOLDEN / f"{name}.{'optimised' if optimize else 'plain'}.txt"
    if os.environ.get("REGATE_UPDATE_GOLDEN"):
        file.write_text(text, encoding="utf-8")
    assert text == file.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", POLICIES)
def test_a_plan_is_plain_data(name):
    class NoFunctions(pickle.Pickler):
        def reducer_override(self, value):
            assert isinstance(value, type) or not callable(value) or "msgspec" in value.__module__
            return NotImplemented

    plans = plans_of(compiled(name).analysis, QueryText(parse_query("data", None)), optimize=True)
    NoFunctions(stored := io.BytesIO()).dump(plans)
    assert plans_text(pickle.loads(stored.getvalue())) == plans_text(plans)


def test_eval_prints_the_plan_and_runs_nothing(monkeypatch):
    monkeypatch.chdir(GOLDEN)
    query = "print(1); data.bodies.deny"
    done = run_regate("eval", "--plan", "-d", "bodies.rego", query)
    assert done == (0, compiled("bodies").plan(query) + "\n", "")
    assert "data.bodies.deny(" in done.stdout
    assert "data.bodies.level" not in done.stdout


def test_code_depends_on_neither_the_hash_seed_nor_the_order_of_compiling():
    def listing(seed, order):
        command = [sys.executable, "-m", "tests.rego.ir.listing", order, GOLDEN, PACK]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output(command, env=environment, cwd=ROOT, text=True).splitlines()

    first = listing("1", "forwards")
    assert len(first) > 1000
    assert listing("2", "backwards") == first
