"""Paths as users type them: `spec.containers[app].env.TENANT.value`."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from regate.rego.values import Object, Value

Steps: TypeAlias = tuple[str | int, ...]

EVERY = "*"

_NAMED_LISTS = ("containers", "initContainers", "ephemeralContainers", "volumes", "env")
_DEEPEST = 32  # no field of a pod is that deep, but a registration can be edited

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


def pod_with(fields: Object) -> Object:
    """A pod that has a shape's values, by their paths. The order of named items is not kept."""
    pod = _nested([(split_path(path)[0][:_DEEPEST], value) for path, value in fields.items()])
    return pod if type(pod) is dict else {}


def _nested(leaves: list[tuple[Steps, Value]], key: str | int = "") -> Value:
    groups: dict[str | int, list[tuple[Steps, Value]]] = {}
    for steps, value in leaves:
        if steps:
            groups.setdefault(steps[0], []).append((steps[1:], value))
    if not groups:
        return leaves[0][1] if leaves else {}
    if all(type(step) is int for step in groups):
        return [_nested(groups[step]) for step in sorted(groups)]
    if key in _NAMED_LISTS:
        return [_nested([*group, (("name",), step)]) for step, group in groups.items()]
    return {str(step): _nested(group, step) for step, group in groups.items()}
