"""Judges manifests as a cluster would: all of them are mutated, stored, and then admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.errors import MalformedReviewError
from regate.admission.model.exceptions import OWN_GROUP
from regate.admission.model.inventory import Inventory
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.offline.manifests import Scopes, implied_pod
from regate.admission.offline.namespaces import NamespaceLabels
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.review.reviews import parse_review
from regate.bundles.resources import Resource
from regate.kube.objects import POD, metadata_text
from regate.rego.errors import RegoError
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options
from regate.rego.values import Object

_POINT = EnforcementPoint.OFFLINE
_POLICY_GROUPS = (
    *(
        f"{name}.gatekeeper.sh"
        for name in ("constraints", "expansion", "externaldata", "mutations")
    ),
    OWN_GROUP,
)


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
        labels: NamespaceLabels | None = None,
    ) -> None:
        self._labels = labels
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
            if not is_review(resource) and (pod := self._pod_of(request)):
                said = {_wording(finding) for finding in findings}
                as_pod = self._findings(*self._mutated(Request.for_object(pod, generated=True)))
                findings += [finding for finding in as_pod if _wording(finding) not in said]
            yield Reviewed(resource, request, findings)

    def _pod_of(self, request: Request) -> Object | None:
        """A workload's Pod, unless ExpansionTemplates say what that is."""
        is_expanded = POD in self._policy.generates.get(request.kind, ())
        return None if is_expanded else implied_pod(request.object)

    def warnings(self) -> Iterator[RegoError]:
        """Warns of each object that `gator test` or a cluster might judge more strictly."""
        if self._labels:
            yield from self._labels.warnings(self.inventory, self._requests.values())
        for resource, request in self._requests.items():
            if self._mutations[resource].patch:
                complaint = "it is judged as the mutators leave it"
                yield resource.warning((), complaint, "--no-mutate judges it as `gator test` does")
            yield from self._assumptions(resource, request)

    def _assumptions(self, resource: Resource, request: Request) -> Iterator[RegoError]:
        """What had to be assumed for lack of a cluster, where that spares the object a check."""
        policy = self._policy
        loaded = ((each.kind, each.name) for each in policy.resources)
        if resource.group in _POLICY_GROUPS and (resource.kind, resource.name) not in loaded:
            hint = "name policy with --policy"
            yield resource.warning((), "it is judged, but not enforced", hint)
        if policy.excludes("webhook", request.home):
            yield resource.warning((), f"it is not judged: the Config excludes {request.home}")
            return
        kinds = [request.kind[::2], *([("", "Pod")] if implied_pod(request.object) else [])]
        kinds += [kind[::2] for kind in policy.generates.get(request.kind, ())]
        judges = [
            each
            for each in policy.constraints
            if each.actions[_POINT] and any(each.match.covers_kind(*k) for k in kinds)
        ]
        home = request.namespace
        if not metadata_text(resource.value, "namespace") and resource.kind == request.kind.kind:
            spared = [each for each in judges if home and not each.match.covers_namespace(home)]
            if spared:
                complaint = f"it names no namespace, and in {home} it is spared by {_names(spared)}"
                yield resource.warning((), complaint, "say where it goes with --namespace")
            other_scope = "Cluster" if home else "Namespaced"
            spared = [each for each in judges if each.match.scope == other_scope]
            if spared and not self._scopes.is_known(request.kind):
                complaint = f"its scope is a guess, and by that it is spared by {_names(spared)}"
                hint = "add its CustomResourceDefinition to the files"
                yield resource.warning((), complaint, hint)
        # The shipped packs have defaults of their own for a Namespace with no labels.
        readers = [e for e in judges if e.template.reads_namespace and not e.template.pack]
        if readers and home and self.inventory.namespace(home) is None:
            complaint = f"its namespaceObject is null for {_names(readers)}"
            hint = "add its Namespace to the files, or give --namespace-label"
            yield resource.warning((), complaint, hint)

    def _store(self) -> None:
        stored = (r.object for each, r in self._requests.items() if r.name and not is_review(each))
        self.inventory = self._policy.inventory.updated(put=stored)
        if self._labels:
            labelled = self._labels.namespaces(self.inventory, self._requests.values())
            self.inventory = self.inventory.updated(put=labelled)

    def _mutated(self, request: Request) -> tuple[Request, Verdict]:
        if not self._mutate:
            return request, Verdict()
        verdict = self._policy.mutate(request, self.inventory, self._options, point=_POINT)
        return request.with_object(verdict.object or request.object), verdict

    def _findings(self, request: Request, mutation: Verdict) -> list[Finding]:
        verdict = self._policy.admit(request, self.inventory, self._options, point=_POINT)
        violations = [*verdict.violations, *verdict.warnings, *verdict.waived]
        violations += [each for each in mutation.violations if each not in violations]
        ignored = [*verdict.ignored, *(e for e in mutation.ignored if e not in verdict.ignored)]
        for each in ignored:
            each.action = "ignored"
        why = self._explanations(request, verdict) if self._explain else {}
        return [Finding(each, request, why.get(_origin(each))) for each in (*violations, *ignored)]

    def _explanations(
        self, request: Request, verdict: Verdict
    ) -> dict[tuple[str, str, str], Explanation]:
        violated = {_origin(each) for each in verdict.violations if not each.failure}
        return {
            key: self._policy.explain(judged, each, self.inventory, self._options, point=_POINT)
            for expansion, judged in {"": request, **(verdict.generated or {})}.items()
            for each in self._policy.constraints
            if (key := (each.kind, each.name, expansion)) in violated and each.template.rules
        }


def _origin(violation: Violation) -> tuple[str, str, str]:
    return violation.kind, violation.constraint, violation.implied_by


def _wording(finding: Finding) -> tuple[str, ...]:
    violation = finding.violation
    return violation.kind, violation.constraint, violation.action, violation.message


def _names(constraints: Sequence[Constraint]) -> str:
    return ", ".join(f"{each.kind} {each.name}" for each in constraints)
