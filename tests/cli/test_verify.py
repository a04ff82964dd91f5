import pytest
from click.testing import CliRunner

from regate.cli.verify import verify
from tests.support.admission import as_yaml, constraint, manifest, template
from tests.support.library import library_root

TWICE = 'violation contains {"msg": m} if some m in ["one", "two"]'
ERRING = "x := 1 if input.review\nx := 2 if input.review\nviolation contains 1 if x"


def run_verify(*arguments):
    return CliRunner().invoke(verify, arguments, catch_exceptions=False)


def test_the_gatekeeper_library():
    result = run_verify(str(library_root()))
    assert result.stdout.endswith("270 cases in 49 suites: 270 passed\n")
    assert result.exit_code == 0


def case(*assertions, **fields):
    return {"cases": [{"name": "c", "object": "pod.yaml", "assertions": list(assertions)} | fields]}


@pytest.mark.parametrize(
    ("test", "flags", "status", "words"),
    [
        (case({"violations": "yes"}, {}), [], 0, "1 passed"),
        (case({"violations": 2}, {"violations": 1, "message": "^tw"}), ["-v"], 0, "PASS  t/c"),
        (case({"violations": False, "message": "three"}), [], 0, "1 passed"),
        (case({"violations": "no"}), [], 1, "expected 0, found 2"),
        (case({"violations": 1}), [], 1, "- one"),
        (case({"message": "three"}), [], 1, "expected at least 1, found 0"),
        (case({"violations": "no"}, skip=True), [], 0, "1 skipped"),
        (case({"violations": "no"}), ["--run", "other"], 2, "no case to run"),
        *((case({}), ["--run", each], 0, "1 passed") for each in ("t//c", "//c", "^c$", "^t/c$")),
        *((case({}), ["--run", each], 2, "no case to run") for each in ("c//t", "t//x")),
        (case({}), ["--run", "a//b//c"], 2, "at most one"),
        ({"invalid": True, "constraint": "misspelt.yaml"}, [], 1, "no ConstraintTemplate"),
        (case({}) | {"template": "erring.yaml"}, [], 1, "eval_conflict_error"),
        (case({"violation": "no"}), [], 2, "assertions[0].violation: unknown field"),
        (case({"message": "("}), [], 2, "assertions[0]: message"),
        (case(), [], 2, "assertions"),
        (case({}, object="lost.yaml"), [], 2, "lost.yaml: no such file"),
        (case({}) | {"constraint": "pod.yaml"}, [], 2, "not a constraint"),
        ({"invalid": True}, [], 1, "the constraint is valid"),
        ({"invalid": True, "constraint": "invalid.yaml"}, [], 0, "1 passed"),
    ],
)
def test_suite(tmp_path, test, flags, status, words):
    test = {"name": "t", "template": "template.yaml", "constraint": "constraint.yaml"} | test
    files = {
        "suite": {"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": [test]},
        "template": template(TWICE),
        "erring": template(ERRING),
        "constraint": constraint(),
        "invalid": constraint(mach={}),
        "misspelt": constraint(kind="Chek"),
        "pod": manifest(),
    }
    for name, content in files.items():
        (tmp_path / f"{name}.yaml").write_text(as_yaml(content))
    result = run_verify(*flags, f"{tmp_path}/...")
    assert words in result.output
    assert result.exit_code == status


def test_no_suite(tmp_path):
    result = run_verify(str(tmp_path))
    assert result.exit_code == 2
    assert "no Suite" in result.stderr
