"""Prints the plans and the code of every rule: `listing forwards|backwards FOLDER...`."""

import sys
from pathlib import Path
from types import CodeType

from msgspec import Struct
from msgspec.structs import astuple

from regate import Policy
from regate.rego import ir
from regate.rego.compiler import Compiler


def text(value):
    """Like `repr`, but with no address in it, and with sets in order."""
    if isinstance(value, CodeType):
        names = value.co_name, value.co_names, value.co_varnames
        return text([names, value.co_code, value.co_consts, list(value.co_lines())])
    if isinstance(value, frozenset):
        return str(sorted(map(text, value)))
    if isinstance(value, dict):
        return text(list(value.items()))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(text, value))}]"
    if isinstance(value, Struct) and type(value).__name__ != "Location":
        return type(value).__name__ + text(astuple(value))
    return "token" if type(value) is ir.Token else repr(value)


def main(order, *folders):
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.rego"))
    modules = {str(f): f.read_text("utf-8") for f in files if not f.stem.endswith("_test")}
    policy = Policy.compile(modules, lazy=True)
    print(policy.plan("data"))
    compiler, rules = Compiler(policy.analysis), {}
    for node in policy.analysis.order[:: 1 if order == "forwards" else -1]:
        rules |= compiler.rules([node.path])
    print(*sorted(text(each) for each in rules.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
