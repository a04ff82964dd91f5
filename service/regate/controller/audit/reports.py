"""One PolicyReport for each namespace with violations, and a ClusterPolicyReport for the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from regate.admission.model.verdicts import Violation
from regate.admission.offline.reviewing import Reviewed
from regate.controller.kinds import CLUSTER_REPORTS, REPORT_OUTCOMES, REPORTS
from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource, find_resource
from regate.kube.errors import ClusterError
from regate.kube.objects import MANAGED_BY, metadata_text, object_at
from regate.rego.explain.wording import clip
from regate.rego.values import Object

_NAME = "regate"
_OMITTED = "regate.dev/omitted-results"
_LONGEST_MESSAGE = 1024
_PAGE_SIZE = 10  # each may be half a megabyte


class _Result(NamedTuple):
    subject: Object  # shared by the results of one object
    kind: str
    constraint: str
    action: str
    outcome: str
    message: str

    def as_json(self) -> Object:
        return {
            "source": "regate",
            "category": self.kind,
            "policy": self.constraint,
            "rule": self.kind,
            "result": self.outcome,
            "message": self.message,
            "resources": [self.subject],
            "properties": {"enforcementAction": self.action},
        }


class Reports:
    """They hold no times, so that an audit which finds the same writes nothing."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._results: defaultdict[str, list[_Result]] = defaultdict(list)  # by namespace
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._subject: tuple[Reviewed | None, Object] = None, {}

    def add(self, reviewed: Reviewed, violation: Violation) -> None:
        namespace, action = reviewed.request.namespace, violation.action
        usual = "error" if violation.failure else "warn" if action == "warn" else "fail"
        outcome = "skip" if violation.waived_by else usual
        self._counts[namespace][outcome] += 1
        if len(results := self._results[namespace]) < self._limit:
            if self._subject[0] is not reviewed:
                self._subject = reviewed, _reference(reviewed.resource.value)
            message = clip(violation.message, _LONGEST_MESSAGE)
            named = violation.kind, violation.constraint
            results.append(_Result(self._subject[1], *named, action, outcome, message))

    def store(self, client: ClusterClient) -> Iterator[str]:
        """Gives what could not be written."""
        for resource in (REPORTS, CLUSTER_REPORTS):
            wanted = {each for each in self._counts if bool(each) == resource.namespaced}
            try:
                if find_resource(client, resource.kind):
                    yield from self._store(client, resource, wanted)
                elif wanted:
                    hint = "`regate export crds` prints it, or pass --report-limit 0"
                    yield f"the cluster has no definition of {resource.kind.kind}: {hint}"
            except ClusterError as error:
                yield f"{resource.name} could not be listed: {error.message}"

    def _store(
        self, client: ClusterClient, resource: APIResource, missing: set[str]
    ) -> Iterator[str]:
        def each_report() -> Iterator[tuple[str, Object | None]]:
            query = {"fieldSelector": f"metadata.name={_NAME}"}
            pages = client.pages(resource.path(), size=_PAGE_SIZE, consistent=False, query=query)
            for stored in (item for page in pages for item in page.items):
                missing.discard(namespace := metadata_text(stored, "namespace"))
                yield namespace, stored
            yield from ((namespace, None) for namespace in sorted(missing))

        for namespace, stored in each_report():
            try:
                self._write(client, resource, namespace, stored)
            except ClusterError as error:
                if "being terminated" not in error.message and error.status not in (404, 409):
                    yield f"a {resource.kind.kind} could not be written: {error.message}"

    def _write(
        self, client: ClusterClient, resource: APIResource, namespace: str, stored: Object | None
    ) -> None:
        path = resource.path(namespace, _NAME)
        if not (counts := self._counts.get(namespace)):
            client.delete(path)
            return
        results = [each.as_json() for each in self._results[namespace]]
        content = {"results": results, "summary": {name: counts[name] for name in REPORT_OUTCOMES}}
        if stored and all(stored.get(key) == each for key, each in content.items()):
            return
        metadata = dict(object_at(stored, "metadata")) | {"name": _NAME}
        metadata["labels"] = object_at(metadata, "labels") | {MANAGED_BY: "regate"}
        omitted = {_OMITTED: str(counts.total() - len(results))}
        metadata["annotations"] = object_at(metadata, "annotations") | omitted
        report = resource.whole({"metadata": metadata, **content})
        client.replace(path, report) if stored else client.create(resource.path(namespace), report)


def _reference(obj: Object) -> Object:
    named = {key: text for key in ("name", "namespace", "uid") if (text := metadata_text(obj, key))}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **named}
