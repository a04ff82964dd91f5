"""Gatekeeper's test suites, as `gator verify` runs them."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from regate.admission.model.constraints import EnforcementPoint
from regate.admission.model.expansions import EXPANSION_TEMPLATE
from regate.admission.model.fields import Fields, read_fields
from regate.admission.model.inventory import Inventory
from regate.admission.model.packs import read_pack
from regate.admission.model.requests import Request
from regate.admission.offline.reviewing import is_review, written_review
from regate.admission.review.policy import AdmissionPolicy
from regate.bundles.directory import read_folder, shown_path
from regate.bundles.errors import BundleError
from regate.bundles.loader import read_named_file
from regate.bundles.resources import FieldPath, Resource, parse_resources
from regate.compat.errors import CompatError
from regate.compat.regex import compile_matcher
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options

_GROUP = "test.gatekeeper.sh"
_POINT = EnforcementPoint.OFFLINE

# Takes the name of a test, and that of one of its cases or None.
Selector: TypeAlias = Callable[[str, str | None], bool]


class _Assertion(Fields, frozen=True):
    violations: bool | Annotated[int, msgspec.Meta(ge=0)] | Literal["yes", "no"] = True
    message: str = ""

    def __post_init__(self) -> None:
        try:
            compile_matcher(self.message)
        except CompatError as error:
            raise ValueError(f"message: {error}") from None

    def complaint(self, messages: Sequence[str]) -> str | None:
        count = sum(map(compile_matcher(self.message), messages))
        if self.violations is True or self.violations == "yes":
            wanted, holds = "at least 1", count > 0
        else:
            exact = 0 if self.violations == "no" else int(self.violations)
            wanted, holds = str(exact), count == exact
        matching = f" matching `{self.message}`" if self.message else ""
        return None if holds else f"violations{matching}: expected {wanted}, found {count}"


class _Case(Fields, frozen=True):
    object: str
    assertions: Annotated[tuple[_Assertion, ...], msgspec.Meta(min_length=1)]
    name: str = ""
    inventory: tuple[str, ...] = ()
    skip: bool = False


class _Test(Fields, frozen=True):
    constraint: str
    name: str = ""
    template: str = ""  # a shipped kind needs none
    expansion: str = ""
    cases: tuple[_Case, ...] = ()
    invalid: bool = False  # the constraint must be refused
    skip: bool = False


class _Suite(Fields, frozen=True):
    api_version: str
    kind: str
    tests: tuple[_Test, ...]
    metadata: Any = None
    skip: bool = False


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str  # `test/case`, or that of a test that has no outcome by case
    status: Literal["pass", "fail", "skip", "error"]
    remarks: Sequence[str] = ()
    line: int = 1  # in the suite's file


def read_selector(pattern: str) -> Selector:
    """As gator's `--run`: `TEST//CASE`, or one regex for either name. Raises `CompatError`."""
    first, *others = map(compile_matcher, pattern.split("//"))
    if others[1:]:
        raise CompatError("it may hold at most one `//`, between the test and the case")
    if others:
        return lambda test, case: first(test) and (case is None or others[0](case))
    return lambda test, case: (
        first(test) or (case is not None and (first(case) or first(f"{test}/{case}")))
    )


def find_suites(path: str) -> list[Resource]:
    """The suites in a file, or anywhere below a folder."""
    path = path.removesuffix("...") or "."  # Go's way to say "and below"
    if os.path.isdir(path):
        found = read_folder(path, lambda name: name.endswith((".yaml", ".yml")))
        files = {shown_path(path, name): content for name, content in found.items()}
    else:
        files = {path: read_named_file(path)}
    suites = [
        resource
        for file, content in files.items()
        if _GROUP.encode() in content.replace(b"\0", b"") or os.path.basename(file) == "suite.yaml"
        for resource in parse_resources(file, content)
        if resource.group == _GROUP or resource.kind == "Suite"
    ]
    if not suites:
        raise BundleError(path, f"no Suite of {_GROUP} found")
    return suites


@dataclass(frozen=True, slots=True, kw_only=True)
class SuiteRunner:
    compile: Callable[..., AdmissionPolicy]  # as `compile_resources`
    options: Options
    selects: Selector

    def run(self, resource: Resource) -> Iterator[Outcome]:
        try:
            suite = read_fields(resource, (), resource.value, _Suite)
        except RegoError as error:
            yield Outcome(resource.name, "error", [str(error)], resource.line)
            return
        for index, test in enumerate(suite.tests):
            path = ("tests", index)
            try:
                yield from self._test(resource, path, test, suite.skip or test.skip)
            except RegoError as error:
                yield Outcome(test.name, "error", [str(error)], resource.line_of(path))

    def _test(self, suite: Resource, path: FieldPath, test: _Test, skip: bool) -> Iterator[Outcome]:
        folder = os.path.dirname(suite.file)
        cases = [
            (f"{test.name}/{case.name}", case, suite.line_of((*path, "cases", index)))
            for index, case in enumerate(test.cases)
            if self.selects(test.name, case.name)
        ]
        if not (cases or self.selects(test.name, None)):
            return
        if skip:
            yield from (Outcome(name, "skip", line=line) for name, _, line in cases)
            return
        template = _read(folder, test.template) if test.template else []
        constraint = _read_one(folder, test.constraint)
        if test.invalid:
            yield replace(self._refusal(test.name, template, constraint), line=suite.line_of(path))
            return
        expansions = _read(folder, test.expansion) if test.expansion else []
        for each in (each for each in expansions if each.kind != EXPANSION_TEMPLATE):
            raise each.fault((), f"this is not an {EXPANSION_TEMPLATE}")
        policy = self._load(template, constraint, *expansions)
        if not policy.constraints:
            raise constraint.fault((), "this is not a constraint")
        for name, case, line in cases:
            try:
                ran = Outcome(name, "skip") if case.skip else self._case(folder, name, case, policy)
            except RegoError as error:
                ran = Outcome(name, "error", [str(error)])
            yield replace(ran, line=line)

    def _load(self, template: list[Resource], *others: Resource) -> AdmissionPolicy:
        modules = [module for each in template for module in read_pack(each)]
        return self.compile([*template, *others], modules=modules)

    def _refusal(self, name: str, template: list[Resource], constraint: Resource) -> Outcome:
        self._load(template)
        try:
            self._load(template, constraint)
        except RegoError as error:
            # A kind that is misspelt, say, shows nothing about the template's schema.
            is_of_spec = all(": spec" in each.message for each in error.errors)
            return Outcome(name, "pass") if is_of_spec else Outcome(name, "fail", [str(error)])
        return Outcome(name, "fail", ["the constraint is valid, but the test says `invalid`"])

    def _case(self, folder: str, name: str, case: _Case, policy: AdmissionPolicy) -> Outcome:
        subject = _read_one(folder, case.object)
        if is_review(subject):
            request = written_review(subject)
        else:
            request = Request.for_object(subject.value, operation="")
        inventory = Inventory.of(r.value for path in case.inventory for r in _read(folder, path))
        found = policy.admit(request, inventory, self.options, point=_POINT).violations
        # A violation is listed once for each action of its constraint, and counts once.
        counted = {each.implied_by: each.action for each in found}
        messages = [each.message for each in found if each.action == counted[each.implied_by]]
        if any(each.failure for each in found):
            return Outcome(name, "fail", messages)
        complaints = [text for each in case.assertions if (text := each.complaint(messages))]
        if complaints:
            return Outcome(name, "fail", [*complaints, *(f"- {text}" for text in messages)])
        return Outcome(name, "pass")


def _read(folder: str, path: str) -> list[Resource]:
    file = os.path.join(folder, path)
    if resources := parse_resources(file, read_named_file(file), only_objects=True):
        return resources
    raise BundleError(file, "it holds no object")


def _read_one(folder: str, path: str) -> Resource:
    first, *others = _read(folder, path)
    if others:
        raise BundleError(first.file, f"it must hold one object, not {len(others) + 1}")
    return first
