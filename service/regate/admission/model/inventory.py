"""`data.inventory`: the cluster's objects as templates see them, and where they come from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, Self
from weakref import WeakKeyDictionary

from regate.admission.model.errors import InventoryError
from regate.kube.objects import NAMESPACE, GroupVersionKind, metadata_text, object_at
from regate.policy import Policy
from regate.rego.runtime.context import Options
from regate.rego.values import Object


class InventorySource(Protocol):
    """A cluster, as admission reads it. Any thread may call it.

    A method that would have to wait calls `options.before_blocking` first.
    It then waits for at most `options.timeout`, and raises `InventoryError` on failure.
    """

    def current(self) -> "Inventory":
        """The newest version: the same object until something changes. Never waits."""

    def namespace(self, name: str, options: Options) -> Object | None:
        """A Namespace, fetched if it is not cached. None only if there is no such Namespace."""

    def secret(self, namespace: str, name: str, options: Options) -> Object | None:
        """A Secret, which a cluster is asked for each time."""

    def fresh(
        self, kinds: Sequence[GroupVersionKind], namespace: str, options: Options
    ) -> "Inventory":
        """The newest version, with these kinds listed anew in a namespace ("" for all).

        Kinds that the cluster does not serve are passed over.
        """


class Inventory:
    """One version, which never changes. It is also an `InventorySource` of itself.

    `document` has Gatekeeper's layout: `cluster[apiVersion][kind][name]` and
    `namespace[namespace][apiVersion][kind][name]`. A new version shares all that it does not
    touch, so objects must not be changed once they are added. Each needs `apiVersion` and `kind`.
    """

    __slots__ = ("_bound", "document", "unlisted")

    def __init__(
        self, document: Object | None = None, unlisted: frozenset[GroupVersionKind] = frozenset()
    ) -> None:
        self.document: Object = document or {}
        self.unlisted = unlisted  # the kinds that it should hold, and could not be given
        self._bound: WeakKeyDictionary[Policy, Policy] = WeakKeyDictionary()

    @classmethod
    def of(cls, objects: Iterable[Object]) -> Self:
        return cls().updated(put=objects)

    def updated(self, *, put: Iterable[Object] = (), remove: Iterable[Object] = ()) -> Self:
        """A version without `remove`, and then with `put`. A batch copies each branch once."""
        draft = _Draft(self.document)
        for obj in remove:
            draft.remove(inventory_path(obj))
        for obj in put:
            draft.put(inventory_path(obj), obj)
        return type(self)(draft.root, self.unlisted)

    def replaced(
        self, kind: GroupVersionKind, objects: Iterable[Object], *, namespace: str = ""
    ) -> Self:
        """A version in which these are all the objects of a kind, in a namespace or anywhere."""
        return self.updated(remove=self.objects(kind, namespace=namespace), put=objects)

    def objects(self, kind: GroupVersionKind, *, namespace: str = "") -> Iterator[Object]:
        namespaces = object_at(self.document, "namespace")
        everywhere = (self.document.get("cluster"), *namespaces.values())
        for scope in [namespaces.get(namespace)] if namespace else everywhere:
            yield from object_at(scope, kind.api_version, kind.kind).values()

    def require(self, declared: Iterable[Iterable[GroupVersionKind]]) -> None:
        """Raises `InventoryError` for a missing kind. With none declared, any may be needed."""
        wanted = {kind for alternatives in declared for kind in alternatives}
        if missing := sorted(self.unlisted & wanted if wanted else self.unlisted):
            raise InventoryError(
                f"the cluster's objects of kind {missing[0].kind} cannot be listed"
            )

    def bind(self, rules: Policy) -> Policy:
        """The policy with this version as `data.inventory`. It is cached, to keep its indexes."""
        bound = self._bound.get(rules)
        if bound is None:
            bound = self._bound[rules] = rules.with_data({"inventory": self.document})
        return bound

    def current(self) -> Self:
        return self

    def namespace(self, name: str, options: Options | None = None) -> Object | None:
        return object_at(self.document, "cluster", NAMESPACE.version, NAMESPACE.kind).get(name)

    def secret(self, namespace: str, name: str, options: Options) -> Object | None:
        return object_at(self.document, "namespace", namespace, "v1", "Secret").get(name)

    def fresh(self, kinds: Sequence[GroupVersionKind], namespace: str, options: Options) -> Self:
        return self


def inventory_path(obj: Object) -> tuple[str, ...]:
    namespace = metadata_text(obj, "namespace")
    scope = ("namespace", namespace) if namespace else ("cluster",)
    return (*scope, obj["apiVersion"], obj["kind"], metadata_text(obj, "name"))


class _Draft:
    """A tree that copies a branch when it is first written to."""

    def __init__(self, original: Object) -> None:
        self.root = dict(original)
        self._copies: dict[tuple[str, ...], Object] = {(): self.root}

    def put(self, path: tuple[str, ...], obj: Object) -> None:
        self._branch(path[:-1])[path[-1]] = obj

    def remove(self, path: tuple[str, ...]) -> None:
        # No empty branch stays: templates ask whether a kind is there at all.
        while path:
            self._copies.pop(path, None)
            path, key = path[:-1], path[-1]
            branch = self._branch(path)
            branch.pop(key, None)
            if branch:
                return

    def _branch(self, path: tuple[str, ...]) -> Object:
        if path not in self._copies:
            parent = self._branch(path[:-1])
            self._copies[path] = parent[path[-1]] = dict(parent.get(path[-1], ()))
        return self._copies[path]
