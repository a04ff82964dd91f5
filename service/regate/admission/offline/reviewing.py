"""Judges manifests as a cluster would: all of them are mutated, stored, and then admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission.model.constraints import EnforcementPoint
from regate.admission.model.errors import MalformedReviewError
from regate.admission.model.inventory import Inventory
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.offline.doubts import doubts
from regate.admission.offline.manifests import Scopes, implied_pod
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.review.reviews import parse_review
from regate.bundles.resources import Resource
from regate.rego.errors import RegoError
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options

_POINT = EnforcementPoint.OFFLINE


@dataclass(frozen=True, slots=True)
class Finding:
    violation: Violation
    judged: Request  # the object after mutation, or the Pod that it would create
    explanation: Explanation | None = None  # shared by the violations of one constraint


@dataclass(frozen=True, slots=True)
class Reviewed:
    resource: Resource
    request: Request
    findings: Sequence[Finding]


def is_review(resource: Resource) -> bool:
    return (resource.group, resource.kind) == ("admission.k8s.io", "AdmissionReview")


def written_review(resource: Resource) -> Request:
    try:
        return parse_review(resource.value, by_hand=True)
    except MalformedReviewError as error:
        raise resource.fault((), error.message) from None


class Rehearsal:
    """A cluster that holds the policy's own objects and the given ones."""

    def __init__(
        self,
        policy: AdmissionPolicy,
        resources: Sequence[Resource],
        *,
        namespace: str,
        options: Options,
        explain: bool = False,
        mutate: bool = True,
    ) -> None:
        self._mutate = mutate
        self._explain = explain
        self._policy = policy
        self._options = options
        self._scopes = scopes = Scopes([*policy.seeds, *(resource.value for resource in resources)])
        self._requests = {
            resource: written_review(resource)
            if is_review(resource)
            else Request.for_object(scopes.as_applied(resource.value, namespace))
            for resource in resources
        }
        self._mutations: dict[Resource, Verdict] = {}
        self.inventory: Inventory = policy.inventory
        self._store()
        # Namespaces go first, since their labels decide what applies to the rest.
        for namespaces in (True, False):
            for resource, request in self._requests.items():
                if request.is_namespace == namespaces:
                    self._requests[resource], self._mutations[resource] = self._mutated(request)
            self._store()

    def review(self) -> Iterator[Reviewed]:
        for resource, request in self._requests.items():
            findings = self._findings(request, self._mutations[resource])
            if not is_review(resource) and (pod := implied_pod(request.object)):
                said = {_wording(finding) for finding in findings}
                as_pod = self._findings(*self._mutated(Request.for_object(pod, generated=True)))
                findings += [finding for finding in as_pod if _wording(finding) not in said]
            yield Reviewed(resource, request, findings)

    def warnings(self) -> Iterator[RegoError]:
        """Of each object that is judged more mildly than `gator test` or a cluster might."""
        for resource, request in self._requests.items():
            if self._mutations[resource].patch:
                complaint = "it is judged as the mutators leave it"
                yield resource.warning((), complaint, "--no-mutate judges it as `gator test` does")
            yield from doubts(self._policy, resource, request, self._scopes, self.inventory)

    def _store(self) -> None:
        stored = (r.object for each, r in self._requests.items() if r.name and not is_review(each))
        self.inventory = self._policy.inventory.updated(put=stored)

    def _mutated(self, request: Request) -> tuple[Request, Verdict]:
        if not self._mutate:
            return request, Verdict()
        verdict = self._policy.mutate(request, self.inventory, self._options, point=_POINT)
        return request.with_object(verdict.object or request.object), verdict

    def _findings(self, request: Request, mutation: Verdict) -> list[Finding]:
        verdict = self._policy.admit(request, self.inventory, self._options, point=_POINT)
        violations = [*verdict.violations, *verdict.warnings]
        violations += [each for each in mutation.violations if each not in violations]
        for each in verdict.ignored:
            each.action = "ignored"
        why = self._explanations(request, verdict) if self._explain else {}
        return [
            Finding(each, request, why.get((each.kind, each.constraint)))
            for each in (*violations, *verdict.ignored)
        ]

    def _explanations(
        self, request: Request, verdict: Verdict
    ) -> dict[tuple[str, str], Explanation]:
        violated = {(each.kind, each.constraint) for each in verdict.violations if not each.failure}
        return {
            key: self._policy.explain(request, each, self.inventory, self._options, point=_POINT)
            for each in self._policy.constraints
            if (key := (each.kind, each.name)) in violated
        }


def _wording(finding: Finding) -> tuple[str, ...]:
    violation = finding.violation
    return violation.kind, violation.constraint, violation.action, violation.message
