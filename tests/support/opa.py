"""Asking the real `opa` for the values of many expressions in one run."""

import itertools
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from regate.rego.values import number_text, parse_number, sorted_items, sorted_members, type_name
from tests.support.requirements import require_program

_BATCH = 1000  # OPA takes more than twice as long for twice as many
_SERIALS = itertools.count()


@dataclass(frozen=True)
class Answer:
    """`text` is the Rego text of `[value]`, which keeps sets and spellings. None if undefined."""

    text: str | None = None
    value: object = None
    error_code: str | None = None
    error: str | None = None


def evaluate_expressions(expressions):
    """An `Answer` for each one-line expression. They are Rego v0, to reach every built-in."""
    starts = range(0, len(expressions), _BATCH)
    return [answer for start in starts for answer in _run(expressions[start : start + _BATCH])]


def _run(expressions):
    header = ["package batch", "import future.keywords", "untyped(_, x) := x"]
    rules = [
        f'r{index} := [sprintf("%v", [[x]]), x] if x := {expression}'
        for index, expression in enumerate(expressions)
    ]
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "batch.rego")
        module.write_text("\n".join(header + rules), encoding="utf-8")
        flags = ["--v0-compatible", "--show-builtin-errors", "--data", module]
        run = subprocess.run(
            [require_program("opa"), "eval", *flags, "data.batch"], capture_output=True, check=False
        )
    assert b'"result"' in run.stdout, (run.stdout + run.stderr)[:2000].decode()
    output = json.loads(run.stdout, parse_float=parse_number)
    values = output["result"][0]["expressions"][0]["value"]
    errors = {
        error["location"]["row"] - len(header) - 1: (error["code"], error["message"])
        for error in output.get("errors", [])
    }
    return [
        Answer(*values.get(f"r{index}", (None, None)), *errors.get(index, ()))
        for index in range(len(rules))
    ]


def call_text(name, operands):
    """A call whose operands OPA's type checker cannot see, so that it fails only at run time."""
    # The serial number keeps OPA's cache of calls from answering `1.0` with an earlier `1`.
    hidden = [f"untyped({next(_SERIALS)}, {literal(operand)})" for operand in operands]
    return f"{name}({', '.join(hidden)})"


def literal(value):
    """Rego source for a value."""
    kind = type_name(value)
    if kind == "array":
        return f"[{', '.join(map(literal, value))}]"
    if kind == "set":
        return f"{{{', '.join(map(literal, sorted_members(value)))}}}" if value else "set()"
    if kind == "object":
        entries = [f"{literal(key)}: {literal(item)}" for key, item in sorted_items(value)]
        return f"{{{', '.join(entries)}}}"
    return number_text(value) if kind == "number" else json.dumps(value)


def answers_for_inputs(folder, source, data, inputs):
    """The value of the package `t` for each input."""
    (folder / "t.rego").write_text(source)
    (folder / "data.json").write_text(json.dumps({**data, "inputs": inputs}))
    query = "[answer | some each in data.inputs; answer := data.t with input as each]"
    command = [require_program("opa"), "eval", "--format=raw", "--data", folder, query]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)
