"""Judges what a cluster already holds. Only a page of objects and the inventory are in memory."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from regate.admission.export.reach import generator_kinds, judged_kinds
from regate.admission.inventory.changes import Listed
from regate.admission.inventory.needs import needed_resources, unwatched_seeds
from regate.admission.inventory.source import ClusterInventory, is_kept
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.requests import Request
from regate.admission.model.selectors import Globs
from regate.admission.model.verdicts import Violation
from regate.admission.offline.reviewing import Finding, Reviewed
from regate.admission.review.policy import AdmissionPolicy
from regate.bundles.resources import Resource
from regate.kube.client import PAGE_SIZE, ClusterClient
from regate.kube.discovery import APIResource, api_versions, resources_of
from regate.kube.errors import ClusterError
from regate.kube.objects import POD, GroupVersionKind, metadata_text, object_at
from regate.rego.runtime.context import Options
from regate.rego.values import Object

FAILED_OPEN = "alpha.image-policy.k8s.io/failed-open"

_POINT = EnforcementPoint.AUDIT


class Audit:
    """A kind that cannot be listed goes to `errors`, and the audit carries on with the next."""

    def __init__(
        self,
        client: ClusterClient,
        policy: AdmissionPolicy,
        *,
        options: Options,
        page_size: int = PAGE_SIZE,
        failed_open: bool = True,
        only_if_named: Collection[tuple[str, str]] = (),  # groups and kinds that no `*` covers
    ) -> None:
        self._only_if_named = only_if_named
        self._missed: list[tuple[GroupVersionKind, ClusterError]] = []
        self.count = 0  # of the objects judged so far
        self.errors: list[ClusterError] = []
        self._client = client
        self._policy = policy
        self._options = options
        self._page_size = page_size
        self._failed_open = failed_open
        self._audited = [x for x in policy.constraints if x.actions[_POINT] and not x.fault]
        self._kinds = {pair for constraint in self._audited for pair in self._kinds_of(constraint)}
        self._inventory = ClusterInventory(client)

    def findings(self) -> Iterator[Reviewed]:
        """Each object that has findings. Raises `RegoError` if the audit cannot begin."""
        self._list_inventory(self._objects)
        for resource in self._resources:
            try:
                for obj in self._objects(resource):
                    if reviewed := self._judge(resource, obj):
                        yield reviewed
            except ClusterError as error:
                self._note(str(resource), resource.kind, error)

    def beside(self, other: "Audit") -> Iterator[tuple[Reviewed, Reviewed]]:
        """Each object that has findings in either audit: here, and there.

        The cluster is read once for both, so that a change to it is not taken for one of policy.
        `count` and `errors` then cover both.
        """
        listed = cache(lambda resource: tuple(self._objects(resource)))
        self._list_inventory(listed)
        other._list_inventory(listed)
        listed.cache_clear()
        resources = {each.kind[::2]: each for each in (*other._resources, *self._resources)}
        noted = {error.message for error in self.errors}
        self.errors += [error for error in other.errors if error.message not in noted]
        for _, resource in sorted(resources.items()):
            try:
                for obj in self._objects(resource):
                    self.count += not _is_among(resource.kind, self._kinds)  # or `_judge` counts
                    ours, theirs = self._judge(resource, obj), other._judge(resource, obj)
                    if either := ours or theirs:
                        clean = replace(either, findings=())
                        yield ours or clean, theirs or clean
            except ClusterError as error:
                self._note(str(resource), resource.kind, error)

    def errors_of(self, constraint: Constraint) -> list[ClusterError]:
        """Those that may have kept its violations from being found."""
        pairs = self._kinds_of(constraint)
        groups = {group for group, _ in pairs}
        return [
            error
            for kind, error in self._missed
            if _is_among(kind, pairs) or (kind.kind == "*" and groups & {"*", kind.group})
        ]

    def idle_constraints(self) -> Iterator[Constraint]:
        """Those that match no kind that the cluster stores, as after a typo."""
        for constraint in self._audited:
            kinds = self._kinds_of(constraint)
            if not any(_is_among(resource.kind, kinds) for resource in self._resources):
                yield constraint

    def _kinds_of(self, constraint: Constraint) -> set[tuple[str, str]]:
        return {*judged_kinds(constraint), *generator_kinds(self._policy, constraint)}

    def _list_inventory(self, objects_of: Callable[[APIResource], Iterable[Object]]) -> None:
        needed, refused = needed_resources(self._client, self._policy, {})
        excluded = Globs(self._policy.excluded_namespaces["sync"])
        objects = unwatched_seeds(self._policy, needed) | dict.fromkeys(refused, ())
        for kind, resource in needed.items():
            try:
                objects[kind] = tuple(x for x in objects_of(resource) if is_kept(x, excluded))
            except ClusterError as error:
                if not (self._policy.tools.controlled and error.status):
                    raise
                objects[kind] = ()
                refused.add(kind)  # only the constraints that read it fail
        # These name no `resource`, so a template that asks for a fresh list is not given one.
        self._inventory.apply(
            [Listed(kind, listed, is_refused=kind in refused) for kind, listed in objects.items()]
        )

    @cached_property
    def _resources(self) -> list[APIResource]:
        """Each kind once, in the version that the cluster prefers."""
        groups = {group for group, _ in self._kinds} | ({""} if self._failed_open else set())
        found: dict[tuple[str, str], APIResource] = {}
        for group, versions in api_versions(self._client).items():
            for version in versions if groups & {"*", group} else ():
                try:
                    for resource in filter(self._is_wanted, resources_of(self._client, version)):
                        found.setdefault((group, resource.kind.kind), resource)
                except ClusterError as error:
                    self._note(version, GroupVersionKind(group, "", "*"), error)
        return [found[key] for key in sorted(found)]

    def _is_wanted(self, resource: APIResource) -> bool:
        if (pair := resource.kind[::2]) in self._only_if_named:
            return not self._kinds.isdisjoint([pair, ("*", resource.kind.kind)])
        is_searched = self._failed_open and resource.kind == POD
        return "list" in resource.verbs and (is_searched or _is_among(resource.kind, self._kinds))

    def _objects(self, resource: APIResource) -> Iterator[Object]:
        for page in self._client.pages(resource.path(), size=self._page_size, consistent=False):
            yield from map(resource.whole, page.items)

    def _judge(self, resource: APIResource, obj: Object) -> Reviewed | None:
        request = Request.for_object(obj, operation="")
        violations: list[Violation] = []
        if _is_among(resource.kind, self._kinds):
            self.count += 1
            verdict = self._policy.admit(request, self._inventory, self._options, point=_POINT)
            for each in verdict.ignored:
                each.action = "ignored"
            violations += [
                *verdict.violations,
                *verdict.warnings,
                *verdict.ignored,
                *verdict.waived,
            ]
        if self._failed_open and resource.kind == POD:
            violations += _mark(obj, violations)
        return _reviewed(resource, request, violations) if violations else None

    def _note(self, subject: str, kind: GroupVersionKind, error: ClusterError) -> None:
        message = f"{subject} was not audited: {error.message}"
        self.errors.append(ClusterError(message, error.status, error.hint))
        self._missed.append((kind, self.errors[-1]))


def _is_among(kind: GroupVersionKind, pairs: set[tuple[str, str]]) -> bool:
    return any((group, name) in pairs for group in ("*", kind.group) for name in ("*", kind.kind))


def _mark(pod: Object, found: Sequence[Violation]) -> list[Violation]:
    """A warning for a pod marked `failed-open`, unless an `ImagePolicy` constraint gave one."""
    marked = object_at(pod, "metadata", "annotations").get(FAILED_OPEN) == "true"
    if not marked or any(FAILED_OPEN in violation.message for violation in found):
        return []
    message = f"admitted without the image verifier ({FAILED_OPEN}): replace the pod"
    return [Violation(constraint="failed-open", kind="ImagePolicy", action="warn", message=message)]


def _reviewed(resource: APIResource, request: Request, violations: Sequence[Violation]) -> Reviewed:
    """Keeps the object's name and no more. Its path in the API stands for its file."""
    metadata = {"name": request.name, "namespace": request.namespace}
    name = resource.whole({"metadata": metadata | {"uid": metadata_text(request.object, "uid")}})
    named = Request.for_object(name, operation="")
    path = f"{resource.path(request.namespace)}/{request.name}".removeprefix("/")
    return Reviewed(Resource(name, path), named, [Finding(each, named) for each in violations])
