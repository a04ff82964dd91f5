import json
import shlex

import pytest

from tests.support.commands import run_opa, run_regate

POLICY = """package docs
visible if { input.user == input.doc.owner; input.doc.level > 2; not input.doc.hidden }
shared if { some tag in input.doc.tags; tag == input.user }
"""
KNOWN = "-d docs.rego -i ada.json -u input.doc"


@pytest.fixture(autouse=True)
def policy(workspace):
    (workspace / "docs.rego").write_text(POLICY)


def evaluate(line):
    return run_regate("eval", *shlex.split(line))


@pytest.mark.parametrize("form", ["json", "pretty", "source"])
@pytest.mark.parametrize(
    "line",
    [
        f"{KNOWN} data.docs.visible",
        f"{KNOWN} --package docs 'input.doc.n in {{1, 2}}; visible'",
        f"{KNOWN} 'input.n == 5'",
        f"{KNOWN} 'input.n == 6'",
        "'input.x != null; startswith(input.y, `a`)'",
    ],
)
def test_the_output_is_opas(form, line):
    arguments = ["eval", "--partial", "-f", form, *shlex.split(line)]
    assert run_regate(*arguments) == run_opa(*arguments)


def test_support_modules():
    line = f"-p {KNOWN} 'not data.docs.shared'"
    assert evaluate(f"{line} -f source").stdout == (
        "# Query 1\nnot data.partial.__not1__\n\n"
        '# Module 1\npackage partial\n\n__not1__ if input.doc.tags[_] = "ada"\n'
    )
    assert "│ Support 1 │ package partial " in evaluate(f"{line} -f pretty").stdout
    assert list(json.loads(evaluate(line).stdout)["partial"]) == ["queries", "modules"]


@pytest.mark.parametrize("flag", ["--shallow-inlining", "--disable-inlining data.docs"])
def test_rules_can_be_kept(flag):
    printed = evaluate(f"-p -f source {KNOWN} {flag} data.docs.shared").stdout
    assert printed.startswith("# Query 1\ndata.partial.docs.shared\n\n# Module 1\n")


@pytest.mark.parametrize("flag", ["--nondeterministic-builtins", "--nondeterminstic-builtins"])
def test_nondeterministic_builtins(flag):
    assert evaluate(f"-p -f source {flag} 'time.now_ns() > 0'").stdout == "# Query 1\n\n"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("-p input.x --fail", 0),
        ("-p false --fail", 1),
        ("-p input.x --fail-defined", 1),
        ("-p false --fail-defined", 0),
        ("-p input.x -f raw", 1),
        ("-p input.x --plan", 1),
        ("input.x -f source", 1),
        ("input.x -u input.x", 1),
        ("-p input.x -u docs", 2),
        ("-p 'x > 1' -f source", 2),
    ],
)
def test_exit_status(line, status):
    assert evaluate(line).status == status


def test_an_input_that_is_all_unknown_is_named():
    assert "the input has no effect" in evaluate("-p -i ada.json input.user").stderr
