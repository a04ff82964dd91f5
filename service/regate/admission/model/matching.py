"""`spec.match`: which requests a constraint or a mutator applies to."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Annotated, Literal, TypeAlias

import msgspec

from regate.admission.model.errors import CheckError
from regate.admission.model.fields import Fields
from regate.admission.model.requests import Request
from regate.admission.model.selectors import Globs, NameGlob, NamespaceGlob, Selector
from regate.kube.objects import GroupVersionKind, labels_of, metadata_text
from regate.rego.values import Object

Operation = Literal["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]
# Takes a request, and a function that gives its Namespace and may have to fetch it.
Test: TypeAlias = Callable[[Request, Callable[[], Object | None]], bool]
_Names = Annotated[
    tuple[Annotated[str, msgspec.Meta(pattern=r"^[^*]*$")], ...], msgspec.Meta(min_length=1)
]


class ExactKinds(Fields, frozen=True):
    """An entry of `applyTo`, which takes no wildcard."""

    groups: _Names
    versions: _Names
    kinds: _Names

    def spelled_out(self) -> Iterator[GroupVersionKind]:
        return map(GroupVersionKind._make, product(self.groups, self.versions, self.kinds))


class Kinds(Fields, frozen=True):
    api_groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()


class Match(Fields, frozen=True):
    """As written. An empty field matches everything."""

    kinds: tuple[Kinds, ...] = ()
    scope: Literal["*", "Cluster", "Namespaced", ""] = "*"
    name: NameGlob = ""
    namespaces: tuple[NamespaceGlob, ...] = ()
    excluded_namespaces: tuple[NamespaceGlob, ...] = ()
    label_selector: Selector | None = None
    namespace_selector: Selector | None = None
    source: Literal["All", "Original", "Generated", ""] = "All"
    operations: tuple[Operation, ...] = ()
    exempt_users: tuple[str, ...] = ()
    exempt_groups: tuple[str, ...] = ()
    skip_teardown: bool = False

    def covers_kind(self, group: str, kind: str) -> bool:
        return not self.kinds or any(
            _listed(kind, each.kinds) and _listed(group, each.api_groups) for each in self.kinds
        )

    def covers_namespace(self, name: str) -> bool:
        """By `namespaces` and `excludedNamespaces` alone, without the selector."""
        is_included = not self.namespaces or Globs(self.namespaces).match(name)
        return is_included and not Globs(self.excluded_namespaces).match(name)

    def covers_operation(self, operation: str) -> bool:
        return _listed(operation, self.operations)

    def tests(self) -> tuple[Test, ...]:
        """A test for each field but `kinds`. The one that may fetch a Namespace comes last."""
        return (*_request_tests(self), *_place_tests(self), *_object_tests(self))


def _listed(name: str, names: tuple[str, ...]) -> bool:
    return not names or name in names or "*" in names


def _request_tests(match: Match) -> Iterator[Test]:
    if match.operations:
        # An object that is only looked at is judged as if it were being created.
        yield lambda request, _: match.covers_operation(request.operation or "CREATE")
    if users := frozenset(match.exempt_users):
        yield lambda request, _: request.user.get("username") not in users
    if groups := frozenset(match.exempt_groups):
        yield lambda request, _: groups.isdisjoint(request.user.get("groups") or ())
    if match.source in ("Original", "Generated"):
        yield lambda request, _: request.generated == (match.source == "Generated")
    if match.skip_teardown:
        yield lambda request, _: not request.is_teardown()


def _place_tests(match: Match) -> Iterator[Test]:
    """A cluster-scoped object other than a Namespace passes any list of namespaces."""
    if match.scope in ("Cluster", "Namespaced"):
        yield lambda request, _: bool(request.namespace) == (match.scope == "Namespaced")
    if match.namespaces:
        included = Globs(match.namespaces)
        yield lambda request, _: not (home := request.home) or included.match(home)
    if match.excluded_namespaces:
        excluded = Globs(match.excluded_namespaces)
        yield lambda request, _: not ((home := request.home) and excluded.match(home))


def _object_tests(match: Match) -> Iterator[Test]:
    names = Globs([match.name]) if match.name else None
    labels, namespaces = match.label_selector, match.namespace_selector

    def selects(obj: Object | None, is_namespace: bool) -> bool:
        if obj is None or (names and not _is_named(obj, names)):
            return False
        if is_namespace and namespaces and not namespaces.selects(labels_of(obj)):
            return False
        return labels is None or labels.selects(labels_of(obj))

    def test(request: Request, fetch: Callable[[], Object | None]) -> bool:
        # The old object counts too, or removing a label would escape the constraint.
        own = request.is_namespace
        if not (selects(request.object, own) or selects(request.old_object, own)):
            return False
        if namespaces is None or not request.namespace:
            return True
        if (namespace := fetch()) is None:
            raise CheckError(
                f"namespaceSelector needs the labels of the Namespace {request.namespace!r}, "
                "which is not in the cluster, the bundle or the reviewed files"
            )
        return namespaces.selects(labels_of(namespace))

    if names or labels or namespaces:
        yield test


def _is_named(obj: Object, names: Globs) -> bool:
    name, start = metadata_text(obj, "name"), metadata_text(obj, "generateName")
    return names.match(name) or names.match_start(start)
