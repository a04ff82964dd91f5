"""The type errors of many small programs, as OPA and as Regate find them."""

import json
import re
import subprocess
from collections import defaultdict

from regate.rego.analysis.pipeline import analyse
from regate.rego.builtins import BUILTINS
from regate.rego.errors import TYPE_ERROR, RegoError
from regate.rego.syntax import parse_module
from tests.support.requirements import require_program


def our_errors(program):
    try:
        analyse([parse_module("t.rego", f"package t\n{program}", 1)], BUILTINS)
    except RegoError as error:
        return error.errors
    return ()


def opa_errors(programs, folder):
    """The messages of each program's type errors. None for one that OPA refuses otherwise."""
    files = [f"t{index}.rego" for index in range(len(programs))]
    for index, program in enumerate(programs):
        (folder / files[index]).write_text(f"package t{index}\n{program}")
    messages = _check(files, folder)
    return [messages[file] for file in files]


def _check(files, folder):
    if not files:
        return {}
    command = [require_program("opa"), "check", "--format", "json", "--max-errors", "-1", *files]
    output = subprocess.run(command, cwd=folder, capture_output=True).stderr
    if not output:
        return {file: [] for file in files}
    errors = json.loads(output)["errors"] if output.startswith(b"{") else []  # else it crashed
    by_file = defaultdict(list)
    for error in errors:
        if "location" in error:
            by_file[error["location"]["file"]].append(error)
    if not by_file:  # halve the files until the culprit stands alone
        half = len(files) // 2
        if not half:
            return {files[0]: None}
        return _check(files[:half], folder) | _check(files[half:], folder)
    refused = {file: _type_messages(found) for file, found in by_file.items()}
    # OPA stops at the first stage that fails, so ask again about the others.
    return refused | _check([file for file in files if file not in refused], folder)


def _type_messages(errors):
    if any(error["code"] != TYPE_ERROR for error in errors):
        return None
    return [re.sub(r"data\.t\d+", "data.t", error["message"]) for error in errors]
