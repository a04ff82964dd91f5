"""A built-in's annotations must admit all that OPA's declaration does, or valid policies fail."""

import json
import subprocess

import pytest

from regate.rego.builtins import BUILTINS
from regate.rego.typecheck.documents import signature_of
from regate.rego.typecheck.types import ANY, SCALARS, ArrayOf, ObjectOf, SetOf, choices
from tests.support.requirements import require_program

_CAPABILITIES = subprocess.check_output([require_program("opa"), "capabilities", "--current"])
DECLARATIONS = {each["name"]: each["decl"] for each in json.loads(_CAPABILITIES)["builtins"]}
DECLARED_ANY = {"type": "any"}


def admits(ours, declared):
    if ours is ANY:
        return True
    if declared["type"] == "any":
        return "of" in declared and all(admits(ours, each) for each in declared["of"])
    return any(choice_admits(choice, declared) for choice in choices(ours))


def choice_admits(ours, declared):
    static, dynamic = declared.get("static", []), declared.get("dynamic")
    match declared["type"], ours:
        case "array", ArrayOf():
            items = [*static, *filter(None, [dynamic])] or [DECLARED_ANY]
            return all(admits(ours.item, item) for item in items)
        case "set", SetOf():
            return admits(ours.member, declared.get("of", DECLARED_ANY))
        case "object", ObjectOf():
            entries = [({"type": "string"}, entry["value"]) for entry in static]
            entries += [(dynamic["key"], dynamic["value"])] if dynamic else []
            return all(admits(ours.key, key) and admits(ours.value, item) for key, item in entries)
    return ours is SCALARS.get(declared["type"])


@pytest.mark.parametrize("name", sorted(BUILTINS.keys() & DECLARATIONS.keys()))
def test_signature_is_no_narrower_than_opas(name):
    signature, declared = signature_of(BUILTINS[name]), DECLARATIONS[name]
    for ours, theirs in zip(signature.operands, declared.get("args", []), strict=True):
        assert admits(ours, theirs), f"operand {ours}"
    if "result" in declared:
        assert admits(signature.result, declared["result"]), f"result {signature.result}"
