"""One audit, as plain data that another process can run."""

from contextlib import closing
from dataclasses import dataclass, replace
from http import HTTPStatus
from time import time
from typing import Self

from regate.admission import AdmissionPolicy
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.stored import StoredResource
from regate.admission.offline.audit import Audit
from regate.admission.review.vetting import OWN_KINDS
from regate.controller.audit.findings import Outcome, Tally, distinct_violations
from regate.controller.audit.reports import Reports
from regate.controller.jobs.sources import PolicySources
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.objects import generation_of
from regate.rego.runtime.context import Options


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditJob:
    sources: PolicySources
    kubeconfig: str
    seconds: float  # for each object
    violation_limit: int
    report_limit: int  # with 0, no report is written

    def of(self, policy: AdmissionPolicy) -> Self:
        resources = policy.vetting.resources if policy.vetting else ()
        return replace(self, sources=self.sources.of(resources, policy.templates.values()))

    def run(self) -> Outcome:
        """Raises `RegoError`."""
        outcome, policy = Outcome(started_at=time()), self.sources.compile()
        audited = [each for each in policy.constraints if each.actions[EnforcementPoint.AUDIT]]
        outcome.tallies = {(x.kind, x.name): _tally(x, outcome.started_at) for x in audited}
        with closing(ClusterClient.connect(self.kubeconfig)) as client:
            audit = Audit(
                client,
                policy,
                options=Options(timeout=self.seconds),
                failed_open=any(each.kind == "ImagePolicy" for each in audited),
                only_if_named=OWN_KINDS,  # or a constraint on every kind would report on reports
            )
            reports = Reports(self.report_limit)
            self._gather(audit, outcome, reports)
            for each in audited:
                tally, errors = outcome.tallies[each.kind, each.name], audit.errors_of(each)
                tally.errors += [error.one_line() for error in errors]
                tally.is_void |= any(map(_may_pass, errors))
            outcome.errors = [error.one_line() for error in audit.errors]
            if self.report_limit and not any(map(_may_pass, audit.errors)):
                outcome.errors += dict.fromkeys(reports.store(client))
        outcome.count, outcome.ended_at = audit.count, time()
        return outcome

    def _gather(self, audit: Audit, outcome: Outcome, reports: Reports) -> None:
        for reviewed in audit.findings():
            outcome.note_failed_open(reviewed)
            for alike in distinct_violations(reviewed):
                tally = outcome.tallies.get((alike[0].kind, alike[0].constraint))
                if tally and tally.is_void:
                    continue
                reports.add(reviewed, alike[0])
                if tally:
                    tally.add(reviewed, alike, self.violation_limit)


def _tally(constraint: Constraint, audited_at: float) -> Tally:
    resource = constraint.resource
    return Tally(
        uid=resource.uid if isinstance(resource, StoredResource) else "",
        generation=generation_of(resource.value),
        action=constraint.stated_action,
        audited_at=audited_at,
        errors=[constraint.fault] if constraint.fault else [],
        is_void=bool(constraint.fault),
    )


def _may_pass(error: ClusterError) -> bool:
    """A list that broke off must not look like violations that were mended."""
    return error.status is None or error.status == HTTPStatus.TOO_MANY_REQUESTS
