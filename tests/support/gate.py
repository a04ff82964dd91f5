"""A custom built-in that holds a decision until the test lets it go, so no test relies on timing.

`test.wait(folder)` creates `folder/entered`, and is true once `folder/open` exists.
"""

import time
from pathlib import Path

import regate

ARGUMENTS = ("--builtins", __name__)
ENV = {"PYTHONPATH": Path(__file__).resolve().parents[2]}


@regate.builtin("test.wait", blocking=True)
def wait(folder: str) -> bool:
    Path(folder, "entered").touch()
    while not Path(folder, "open").exists():
        time.sleep(0.01)
    return True
