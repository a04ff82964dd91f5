"""From one template and the command's options to its shapes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from regate.admission.shapes.pack import ask, written_path
from regate.admission.shapes.sources import Source
from regate.admission.shapes.variation import Variation, following_requests, places
from regate.bundles import BundleError
from regate.rego.values import Object


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """A new shape, with what it was made from."""

    source: Source
    form: Object
    shape: Object
    paths: Mapping[Variation, Sequence[str]]  # where each option applies


def parse_only_in(text: str) -> str:
    if not re.fullmatch("[-a-z0-9*?]+", text):
        raise ValueError(f"{text!r} is not one namespace, or a glob such as team-*")
    return text


def drafts_of(
    source: Source,
    variations: Sequence[Variation],
    tolerances: Sequence[str],
    namespaces: Sequence[str],
) -> Iterator[Draft]:
    described = {"pod": source.pod, "controller": source.controller, "claims": list(source.claims)}
    if not (forms := ask("registration.forms(input.source)", source=described)):
        raise source.resource.fault((), "its pod template cannot be read")
    for form in forms:
        paths = {each: _paths(each, source.pod, form["fields"]) for each in variations}
        vary: Object = {}
        for name in tolerances:
            vary |= ask("registration.tolerated(input.form, input.name)", form=form, name=name)
        optional = [each for each in variations if not each.is_required]
        for each in (each for each in optional if not each.glob):
            vary |= dict.fromkeys([*paths[each], *_followers(each, source.pod)], each.pattern)
        terms = {
            "vary": vary,
            "varyAnnotations": {each.glob: each.pattern for each in optional if each.glob},
            "require": _required(paths, source.pod),
            "namespaces": sorted({*namespaces}),
        }
        yield Draft(source=source, form=form, shape=shape_of(source.name, form, terms), paths=paths)


def shape_of(name: str, form: Object, terms: Object) -> Object:
    call = "registration.shape(input.name, input.form, input.terms)"
    shape: Object = ask(call, name=name, form=form, terms=terms)
    return shape


def _paths(variation: Variation, pod: Object, fields: Object) -> list[str]:
    if glob := variation.glob:
        return list(ask("annotations.covered([input.glob], input.all)", glob=glob, all=fields))
    paths = [written_path(steps) for steps in places(variation, pod)]
    for path in paths:
        if inner := sorted(each for each in fields if each.startswith((f"{path}.", f"{path}["))):
            hint = f"name one value, such as {inner[0]}"
            raise BundleError(variation.option, "it is an object or a list", None, hint)
    return paths


def _followers(variation: Variation, pod: Object) -> list[str]:
    return [written_path(steps) for steps in following_requests(variation, pod)]


def _required(paths: Mapping[Variation, Sequence[str]], pod: Object) -> dict[str, str]:
    followers: dict[str, str] = {}
    named: dict[str, str] = {}
    for each in (each for each in paths if each.is_required):
        followers |= dict.fromkeys(_followers(each, pod), each.pattern)
        for path in paths[each]:
            if named.setdefault(path, each.pattern) != each.pattern:
                complaint = f"{path} is already required to match {named[path]}"
                raise BundleError(each.option, complaint, None, "give each value one pattern")
    return followers | named
