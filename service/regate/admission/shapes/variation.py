"""`--vary` and `--require`: from the path that a user types to those in one template."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from regate.admission.shapes.pack import ask
from regate.admission.shapes.paths import Steps, split_path, values_at
from regate.compat.errors import CompatError
from regate.compat.regex import compile_matcher
from regate.kube.objects import object_at
from regate.rego.values import Object

_ANYTHING = "(?s).*"
_CONTAINERS = ("containers", "initContainers")
_ANNOTATIONS = ("metadata", "annotations")
# The keys of these often hold dots, which need no quoting.
_MAPS = (_ANNOTATIONS, ("spec", "nodeSelector"))
_EXAMPLE = "spec.containers.app.env.TENANT.value"


@dataclass(frozen=True, slots=True)
class Variation:
    text: str  # the path as it was typed
    steps: Steps
    pattern: str
    is_required: bool = False

    @property
    def option(self) -> str:
        return f"--{'require' if self.is_required else 'vary'} {self.text}"

    @property
    def glob(self) -> str | None:
        """The annotations' key, if it has a wildcard."""
        return _glob(self.steps)


def parse_requirement(text: str) -> Variation:
    variation = replace(parse_variation(text), is_required=True)
    if names := ask("patterns.repeated(input.pattern)", pattern=variation.pattern):
        complaint = f"the group {names[0]} can repeat, and only its last match would be bound"
        raise ValueError(f"{text!r}: {complaint}")
    return variation


def parse_variation(text: str) -> Variation:
    steps, rest = split_path(text)
    if rest[:1] not in ("", "=") or len(steps) < 2:
        raise ValueError(f"{text!r} is not PATH or PATH=REGEX, with a path such as {_EXAMPLE}")
    if steps[:2] in _MAPS and steps[2:]:
        steps = (*steps[:2], ".".join(map(str, steps[2:])))
    if complaint := _complaint(steps):
        raise ValueError(f"{text!r}: {complaint}")
    if rest == "=":
        raise ValueError(f"{text!r} has an empty pattern. Leave out the = to allow any value")
    pattern = rest[1:] or _ANYTHING
    try:
        # Compile it without the anchors too: `a)|(b` is valid only inside them, and defeats them.
        for each in (pattern, f"^(?:{pattern})$"):
            compile_matcher(each)
    except CompatError as error:
        raise ValueError(f"{text!r}: {error}") from None
    return Variation(text.removesuffix(rest), steps, pattern)


def _glob(steps: Steps) -> str | None:
    key = str(steps[-1])
    return key if steps[:2] == _ANNOTATIONS and {"*", "?"} & {*key} else None


def _complaint(steps: Steps) -> str | None:
    if glob := _glob(steps):
        is_valid = re.fullmatch("[-A-Za-z0-9_./*?]+", glob)
        return None if is_valid else "a glob has only * and ?, and the characters of a key"
    if steps[0] == "metadata" and steps[1] not in ("annotations", "finalizers"):
        return "a pod's name, namespace, labels and owner may always differ"
    if steps[0] not in ("metadata", "spec") or steps[1] in ("template", "jobTemplate"):
        return f"a path starts at the pod, as {_EXAMPLE} does"
    if steps[1] == "ephemeralContainers":
        return "an ephemeral container is never part of a shape"
    if steps[1] in (*_CONTAINERS, "volumes") and steps[3:] in ((), ("name",)):
        return "name one value inside the item, other than its name"
    if steps[1] in _CONTAINERS and steps[3] == "env" and steps[5:] in ((), ("name",)):
        return f"name the variable's value, as {_EXAMPLE} does"
    if "*" in steps[3:] or ("*" in steps and steps[1] not in (*_CONTAINERS, "volumes")):
        return "* stands only for every container, every volume, or part of an annotation's key"
    return None


def places(variation: Variation, pod: Object) -> Iterator[Steps]:
    """Where it applies in this pod: nowhere, if the pod lacks the container or the volume."""
    steps = variation.steps
    if steps[1] not in (*_CONTAINERS, "volumes"):
        yield steps
        return
    for _, item in values_at(pod, steps[:3]):
        start, rest = (*steps[:2], item["name"]), steps[3:]
        if rest[0] == "env" and type(rest[1]) is int:
            names = (each["name"] for _, each in values_at(item, rest[:2]))
            yield from ((*start, "env", name, *rest[2:]) for name in names)
            continue
        yield (*start, *rest)


def following_requests(variation: Variation, pod: Object) -> Iterator[Steps]:
    """A request that the template leaves out follows the limit."""
    steps = variation.steps
    if steps[1] in _CONTAINERS and steps[3:-1] == ("resources", "limits"):
        for _, item in values_at(pod, steps[:3]):
            if steps[-1] not in object_at(item, "resources", "requests"):
                yield (*steps[:2], item["name"], "resources", "requests", steps[-1])
