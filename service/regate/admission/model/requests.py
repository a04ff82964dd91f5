"""The request under review."""

from dataclasses import dataclass, field, replace
from typing import Self

from regate.kube.objects import (
    NAMESPACE,
    SUBRESOURCE_KINDS,
    GroupVersionKind,
    metadata_text,
    object_at,
)
from regate.rego.values import Object, Value, equal

WRITES = ("CREATE", "UPDATE")  # the operations that carry a new object
BOOKKEEPING = frozenset(
    {
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "finalizers",
        "generation",
        "managedFields",
        "ownerReferences",
        "resourceVersion",
    }
)
# Gatekeeper serialises a Go struct, so its templates find these fields even when they are unset.
ZERO_FIELDS: Object = {
    "uid": "",
    "resource": {"group": "", "version": "", "resource": ""},
    "operation": "",
    "userInfo": {},
    "object": None,
    "oldObject": None,
    "options": None,
}


@dataclass(slots=True, kw_only=True, eq=False)
class Request:
    """Never changed once made. Make one with `parse_review`, `of` or `for_object`."""

    review: Object = field(repr=False)  # the AdmissionRequest as templates see it
    uid: str
    operation: str  # empty for an object that is merely looked at, as in an audit
    kind: GroupVersionKind
    namespace: str  # empty for a cluster-scoped object, a Namespace included
    object: Object = field(repr=False)  # for a DELETE, the object being deleted
    old_object: Object | None = field(repr=False)
    is_namespace: bool
    generated: bool = False  # as the Pod that a workload would create is
    parent: "Request | None" = field(default=None, repr=False)  # from which it was expanded
    api_version: str = "admission.k8s.io/v1"  # of the AdmissionReview, which its answer must have

    @classmethod
    def of(cls, review: Object, *, generated: bool = False) -> Self:
        """From a well-formed AdmissionRequest, which holds an object or an old one."""
        old, operation = review.get("oldObject"), review.get("operation") or ""
        obj: Value = review.get("object")
        if obj is None or (operation == "DELETE" and old is not None):
            obj = old
            review = review | {"object": old} if operation == "DELETE" else review
        kind = _kind_of(obj, review)
        is_namespace = kind.kind == NAMESPACE.kind and not kind.group
        if is_namespace:  # the API server may name a Namespace as its own namespace
            review = {key: value for key, value in review.items() if key != "namespace"}
        namespace = review.get("namespace") or metadata_text(obj, "namespace")
        return cls(
            review=review,
            uid=review.get("uid") or "",
            operation=operation,
            kind=kind,
            namespace="" if is_namespace else namespace,
            object=obj,
            old_object=old,
            is_namespace=is_namespace,
            generated=generated,
        )

    @classmethod
    def for_object(cls, obj: Object, *, operation: str = "CREATE", generated: bool = False) -> Self:
        """A request with no user, for an object that has `apiVersion` and `kind`."""
        named = {key: text for key in ("name", "namespace") if (text := metadata_text(obj, key))}
        stated = {"kind": GroupVersionKind.of(obj)._asdict(), "operation": operation, "object": obj}
        review = ZERO_FIELDS | stated
        return cls.of(review | named, generated=generated)

    def with_object(self, obj: Object) -> Self:
        if obj is self.object:
            return self
        return replace(self, object=obj, review=self.review | {"object": obj})

    def under(self, operation: str) -> Self:
        """A generated object's request, with the operation of its generator's."""
        old = self.object if operation == "DELETE" else None
        review = self.review | {"operation": operation, "oldObject": old}
        return replace(self, review=review, operation=operation, old_object=old)

    @property
    def name(self) -> str:
        return metadata_text(self.object, "name") or self.review.get("name") or ""

    @property
    def home(self) -> str:
        """What `namespaces` and `excludedNamespaces` match: for a Namespace, its own name."""
        return self.name if self.is_namespace else self.namespace

    @property
    def user(self) -> Object:
        return self.parent.user if self.parent else object_at(self.review, "userInfo")

    @property
    def shows_labels(self) -> bool:
        """False if its object only stands for another, as a Scale or an ImageReview's Pod does."""
        is_made_up = object_at(self.review, "requestKind").get("kind") == "ImageReview"
        return not is_made_up and (self.kind.group, self.kind.kind) not in SUBRESOURCE_KINDS

    def is_teardown(self) -> bool:
        """A DELETE, or an UPDATE of nothing but `BOOKKEEPING` fields, such as finalizers."""
        if self.parent:
            return self.parent.is_teardown()
        if self.operation != "UPDATE" or self.old_object is None:
            return self.operation == "DELETE"
        return equal(_without_bookkeeping(self.object), _without_bookkeeping(self.old_object))


def _kind_of(obj: Object, review: Object) -> GroupVersionKind:
    if obj.get("kind") and obj.get("apiVersion"):
        return GroupVersionKind.of(obj)
    stated = object_at(review, "kind")
    return GroupVersionKind(*(stated.get(part) or "" for part in GroupVersionKind._fields))


def _without_bookkeeping(obj: Object) -> Object:
    metadata = object_at(obj, "metadata")
    return obj | {"metadata": {key: metadata[key] for key in metadata.keys() - BOOKKEEPING}}
