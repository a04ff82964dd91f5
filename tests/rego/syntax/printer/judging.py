"""Formats modules with Regate and with the real OPA, and judges the two."""

import re
import subprocess
from collections import Counter

from regate.rego.errors import RegoError
from regate.rego.syntax import parse_module
from regate.rego.syntax.json_tree import json_tree
from regate.rego.syntax.printer import format_source
from tests.support.requirements import require_program

# The version that is read, the target, and OPA's flags.
MODES = {
    "v1": (1, "v1", []),
    "v0": (0, "v0", ["--v0-compatible"]),
    "v0-v1": (0, "v0-v1", ["--v0-v1"]),
}
_WITH_RESULT = set(["plus", "minus", "mul", "div", "rem", "and", "or", "equal", "neq", "lt", "lte", "gt", "gte"])


def parsed(text, version):
    try:
        return parse_module("t.rego", text, version, annotations=False)
    except RegoError:
        return None


def by_regate(text, mode):
    try:
        return format_source("t.rego", text, *MODES[mode][:2])
    except RegoError:
        return None


def by_opa(texts, mode, folder):
    """What `opa fmt` writes for each text, or None where it refuses. It stops at each refusal."""
    files = [folder / f"{index}.rego" for index in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_bytes(text.encode())
    command = [require_program("opa"), "fmt", "--write", "--check-result=false", *MODES[mode][2]]
    refused, start = set(), 0
    while start < len(files):
        names = [file.name for file in files[start:]]
        done = subprocess.run([*command, *names], cwd=folder, capture_output=True, text=True)
        if not done.returncode:
            break
        refused.add(index := int(re.search(r"(\d+)\.rego", done.stderr)[1]))
        start = index + 1
    return [None if at in refused else file.read_bytes().decode() for at, file in enumerate(files)]


def content(text, version):
    """A module's syntax tree and comments, by other code than the formatter's own check."""
    if (module := parsed(text, version)) is None:
        return None
    imports = {(each.path, each.alias) for each in module.imports if each.path[0] != "future"}
    imports.discard((("rego", "v1"), None))
    comments = Counter(
        part.strip() for each in module.comments for part in each.text.split("#")[1:]
    )
    return module.package, imports, _plain(json_tree(module).get("rules")), comments


def _plain(node):
    """Without what only spelling decides."""
    match node:
        case list():
            return [_plain(item) for item in node]
        case {"type": "var", "value": name} if name.startswith("$"):
            return "_"
        case {"ref": ref, "value": value}:  # a head
            return _plain([ref, node.get("args"), value])
        case {"type": "templatestring", "value": {"parts": parts}}:
            return "".join(map(_template_part, parts or ()))
        case {"terms": [{"value": [{"value": name}]} as operator, a, b, result]} if (
            name in _WITH_RESULT and "negated" not in node
        ):
            equals = {"type": "ref", "value": [{"type": "var", "value": "eq"}]}
            call = {"type": "call", "value": [operator, a, b]}
            return _plain(node | {"terms": [equals, result, call]})
        case dict():
            return {
                key: _plain(item) for key, item in node.items() if key not in ("assign", "name")
            }
    return node


def _template_part(part):
    if "terms" in part:
        return repr(_plain(part))
    return {"null": "null", "boolean": str(part["value"]).lower()}.get(part["type"]) or str(
        part["value"]
    )


def judge(texts, mode, folder):
    """Returns how many texts had each outcome, and the texts that Regate got wrong."""
    version, outcomes, wrong, unsettled = MODES[mode][0], Counter(), [], []
    for text, theirs in zip(texts, by_opa(texts, mode, folder), strict=True):
        ours, before = by_regate(text, mode), content(text, version)
        opa_is_right = theirs is not None and content(theirs, version) == before
        if ours is None:
            outcome = "wrongly refused" if opa_is_right else "refused by both"
        elif content(ours, version) != before:
            outcome = "wrongly changed"
        elif ours == theirs:
            outcome = "equal"
        else:
            outcome = "wrongly different" if opa_is_right or theirs is None else "damaged by OPA"
        outcomes[outcome] += 1
        if outcome.startswith("wrongly"):
            wrong.append((outcome, text))
        elif ours and (again := by_regate(ours, mode)) != ours:
            unsettled.append((ours, again))
    # A second run changes a text only where OPA's does the same.
    firsts = [first for first, _ in unsettled]
    for (first, again), theirs in zip(unsettled, by_opa(firsts, mode, folder), strict=True):
        before = content(first, version)
        like_opa = again == theirs or (content(theirs, version) != before and theirs != first)
        outcomes["changed again, as by OPA"] += like_opa
        if not like_opa or content(again, version) != before:
            wrong.append(("wrongly changed again", first))
    return outcomes, wrong
