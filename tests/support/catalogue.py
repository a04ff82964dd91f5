"""Rewrites the table of built-ins from their functions: `python -m tests.support.catalogue`."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import get_type_hints

from regate.rego import builtins, catalogue
from regate.rego.builtins.registry import DEFINITIONS
from regate.rego.runtime.context import Context

_START = "CATALOGUE = {"
_SPELLINGS = {
    "typing.": "",
    "regate.rego.values.model.": "",
    "int | float": "Number",
    "list[Any]": "Array",
    "frozenset[Any]": "Set",
    "dict[Any, Any]": "Object",
}


def declarations():
    """What the families define, by name."""
    names = [each.name for each in iter_modules(builtins.__path__)]
    families = {name: import_module(f"{builtins.__name__}.{name}") for name in names}
    return {name: _declaration(*DEFINITIONS[name], families) for name in sorted(DEFINITIONS)}


def _declaration(function, flags, families):
    package, _, family = function.__module__.rpartition(".")
    if package != builtins.__name__:  # a family has taken the function from a lower layer
        [family] = [name for name, module in families.items() if function in vars(module).values()]
    hints = get_type_hints(function)
    result = hints.pop("return")
    operands = tuple(hint for hint in hints.values() if hint is not Context)
    return catalogue.Declaration(family, operands, result, **flags)


def row(name, declaration):
    operands = ", ".join(map(_spelled, declaration.operands))
    operands += "," * (len(declaration.operands) == 1)
    flags = [f"{flag}=True" for flag in DEFINITIONS[name][1] if getattr(declaration, flag)]
    parts = [f'"{declaration.family}"', f"({operands})", _spelled(declaration.result), *flags]
    return f'"{name}": Declaration({", ".join(parts)}),'


def _spelled(annotation):
    text = annotation.__name__ if type(annotation) is type else repr(annotation)
    for long, short in _SPELLINGS.items():
        text = text.replace(long, short)
    return text.replace("NoneType", "None")


def main():
    file = Path(catalogue.__file__)
    rows = [row(*each) for each in declarations().items()]
    file.write_text("\n".join([file.read_text().partition(_START)[0] + _START, *rows, "}"]))
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", file], check=True)


if __name__ == "__main__":
    main()
