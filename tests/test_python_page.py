"""The examples of docs/python.md run, in order, and their assertions hold."""

import re

from tests.support.requirements import ROOT


def test_examples():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) > 1
    exec("\n".join(examples), {})
