"""A summary of a bundle or a module, as `opa inspect` gives it."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regate.bundles import Manifest, parse_bundle, read_files
from regate.bundles.bundle import data_path
from regate.bundles.directory import shown_path
from regate.bundles.documents import parse_json, parse_text
from regate.bundles.layout import is_data, is_module, is_signature
from regate.bundles.loader import read_named_file
from regate.bundles.signatures import Verification
from regate.policy import Policy
from regate.rego.analysis.tree import constant_prefix, ref_text
from regate.rego.errors import UNSAFE_VAR_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.syntax import nodes, parse_module
from regate.rego.values import Value, order_key


class Annotated(NamedTuple):
    annotation: nodes.Annotation
    module: nodes.Module
    rule: nodes.Rule | None

    @property
    def path(self) -> list[Value]:
        below = [self.rule.name, *constant_prefix(self.rule.path)] if self.rule else []
        return ["data", *self.module.package, *below]

    @property
    def location(self) -> Location:
        return (self.rule or self.module).location


class Inspection(NamedTuple):
    modules: Sequence[nodes.Module]
    namespaces: dict[str, list[str]]  # the files that give each package or place under `data`
    manifest: Manifest | None = None
    signatures: Value = None
    warnings: Sequence[RegoError] = ()
    tarball: str = ""

    def name_of(self, file: str) -> str:
        """A tarball's files are named from its root."""
        return "/" + file.removeprefix(shown_path(self.tarball, "")) if self.tarball else file

    def annotations(self) -> list[Annotated]:
        return sorted(self._annotated(), key=lambda each: order_key(each.path))

    def _annotated(self) -> Iterator[Annotated]:
        for module in self.modules:
            yield from (Annotated(each, module, None) for each in module.annotations)
            for rule in module.rules:
                yield from (Annotated(each, module, rule) for each in rule.annotations)


def inspect(path: str, rego_version: nodes.RegoVersion | None) -> Inspection:
    """It verifies no signature. Raises `RegoError`, but not for a name that it cannot find."""
    if is_module(path) and not os.path.isdir(path):
        text = parse_text(path, read_named_file(path))
        found, data_files = (
            Inspection([parse_module(os.path.normpath(path), text, rego_version)], {}),
            [],
        )
    else:
        files = read_files(path)
        signature = next(filter(is_signature, files.extras), None)
        bundle = parse_bundle(Verification(skip=True).check(files), rego_version=rego_version)
        found = Inspection(
            bundle.modules,
            {},
            bundle.manifest,
            signature and parse_json(shown_path(path, signature), files.extras[signature]),
            bundle.warnings,
            "" if os.path.isdir(path) else path,
        )
        data_files = list(filter(is_data, bundle.parsed))
    _check(found.modules)
    for module in found.modules:
        name = ref_text(("data", *module.package))
        found.namespaces.setdefault(name, []).append(found.name_of(module.location.file))
    for file in data_files:
        name = ".".join(["data", *data_path(file)])
        found.namespaces.setdefault(name, []).append(found.name_of(shown_path(path, file)))
    return found


def _check(modules: Sequence[nodes.Module]) -> None:
    try:
        Policy.from_modules(modules, lazy=True)
    except RegoError as error:
        if not all(map(_may_be_defined_elsewhere, error.errors)):
            raise


def _may_be_defined_elsewhere(error: RegoError) -> bool:
    return error.code == UNSAFE_VAR_ERROR or error.message.startswith("undefined function")
