"""Paths as users type them: `spec.containers[app].env.TENANT.value`."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from regate.rego.values import Value

Steps: TypeAlias = tuple[str | int, ...]

EVERY = "*"

_STEP = re.compile(
    r"""\.(?P<key>[^.\[\]="'\s]+)
      | \[(?P<position>[0-9]{1,9})\]
      | \[(?:name=)?(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^\[\]"'=]+))\]""",
    re.VERBOSE,
)


def split_path(text: str) -> tuple[Steps, str]:
    """The steps that the text starts with, and what follows them."""
    text, end = "." + text.removeprefix("."), 0
    steps: list[str | int] = []
    while match := _STEP.match(text, end):
        step, end = match[match.lastgroup or 0], match.end()
        steps.append(int(step) if match.lastgroup == "position" else step)
    return tuple(steps), text[end:]


def parse_path(text: str) -> Steps:
    steps, rest = split_path(text)
    if rest or not steps:
        raise ValueError(f"{text!r} is not a path such as spec.workers[0].template")
    return steps


def values_at(value: Value, steps: Steps, taken: Steps = ()) -> Iterator[tuple[Steps, Value]]:
    """Each value that the steps lead to, with its own path. A list item may go by its name."""
    if not steps:
        yield taken, value
        return
    children = value.items() if type(value) is dict else ()
    for key, child in enumerate(value) if type(value) is list else children:
        name = child.get("name") if type(value) is list and type(child) is dict else key
        if steps[0] in (key, name, EVERY):
            yield from values_at(child, steps[1:], (*taken, key))
