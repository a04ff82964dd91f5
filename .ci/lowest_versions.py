"""Prints pip constraints that hold each dependency of the product at its declared lower bound.

Exact pins make an install fail on a bound that names no release, or that another dependency rules
out. A resolver asked for the lowest versions would move up without saying so.
"""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = project["optional-dependencies"]
extras = [groups[name] for name in groups if name not in ("all", "bench", "dev")]
generator = [each for each in groups["dev"] if each.startswith("grpcio-tools")]  # of the stubs
for requirement in sum(extras, project["dependencies"] + generator):
    if not (bounded := re.match(r"([\w.-]+)(?:\[\w+\])?>=([\w.]+)", requirement)):
        sys.exit(f"pyproject.toml: write {requirement!r} with a lower bound first, as NAME>=1.2")
    print(f"{bounded[1]}=={bounded[2]}")
