"""What a review of manifests found, as JSON and as SARIF."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from regate.admission.offline.baseline import Known
from regate.admission.offline.identity import Identity
from regate.admission.offline.reviewing import Finding, Reviewed
from regate.rego.errors import RegoError
from regate.rego.values import Object

_SARIF_LEVELS = {"deny": "error", "warn": "warning"}


def title(reviewed: Reviewed) -> str:
    request = reviewed.request
    return (
        f"{request.kind.kind} {'/'.join(filter(None, (request.namespace, request.name)))}".strip()
    )


def rule_name(finding: Finding) -> str:
    return f"{finding.violation.kind}/{finding.violation.constraint}"


def as_json(reviews: Sequence[Reviewed], known: Known | None = None) -> list[Object]:
    """Known findings are listed too, so that the report can be the next baseline."""
    return [
        json_record(reviewed, finding) | ({"known": finding in known} if known else {})
        for reviewed in reviews
        for finding in reviewed.findings
    ]


def json_record(reviewed: Reviewed, finding: Finding) -> Object:
    violation = finding.violation
    return {
        "constraint": violation.constraint,
        "kind": violation.kind,
        "action": violation.action,
        "message": violation.message,
        "details": violation.details,
        "failure": violation.failure,
        "file": reviewed.resource.file,
        "line": reviewed.resource.line,
        "object": json_object(reviewed),
        "asPod": finding.judged.generated,
        **({"impliedBy": violation.implied_by} if violation.implied_by else {}),
        **({"waivedBy": violation.waived_by} if violation.waived_by else {}),
        **({"explanation": finding.explanation.as_json()} if finding.explanation else {}),
    }


def json_object(reviewed: Reviewed) -> Object:
    request = reviewed.request
    return {
        "apiVersion": request.kind.api_version,
        "kind": request.kind.kind,
        "namespace": request.namespace,
        "name": request.name,
    }


def as_sarif(
    reviews: Sequence[Reviewed], known: Known | None = None, errors: Sequence[RegoError] = ()
) -> Object:
    """Known findings are listed too, or code scanning would take them for fixed."""
    results = (
        sarif_result(reviewed, finding)
        | ({"baselineState": "unchanged" if finding in known else "new"} if known else {})
        for reviewed in reviews
        for finding in reviewed.findings
    )
    return sarif_log(results, errors)


def sarif_log(results: Iterable[Object], errors: Sequence[RegoError]) -> Object:
    """`errors` are of the parts that could not run."""
    seen: Counter[str] = Counter()
    listed: list[Object] = []
    for result in results:
        digest = result["partialFingerprints"]["regate/v1"]
        seen[digest] += 1
        # GitHub reads only the second key. Left to itself it hashes the line, which is the same
        # for all the findings in a Helm template.
        prints = dict.fromkeys(("regate/v1", "primaryLocationLineHash"), f"{digest}:{seen[digest]}")
        listed.append(result | {"partialFingerprints": prints})
    rules = [{"id": name} for name in sorted({result["ruleId"] for result in listed})]
    run: Object = {"tool": {"driver": {"name": "regate", "rules": rules}}, "results": listed}
    if errors:
        notes = [{"level": "error", "message": {"text": each.one_line()}} for each in errors]
        run["invocations"] = [{"executionSuccessful": False, "toolExecutionNotifications": notes}]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def sarif_result(reviewed: Reviewed, finding: Finding) -> Object:
    """For `sarif_log`, which numbers the repeats of a fingerprint."""
    violation, path = finding.violation, Path(reviewed.resource.file)
    uri = path.as_uri() if path.is_absolute() else quote(bytes(path))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": reviewed.resource.line}}
    result: Object = {
        "ruleId": rule_name(finding),
        "level": _SARIF_LEVELS.get(violation.action, "note"),
        "message": {"text": f"{title(reviewed)}: {violation.message}"},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"regate/v1": Identity.of(reviewed, finding).digest()},
    }
    if violation.action == "waived":
        why = f"waived by the Exception {violation.waived_by}"
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": why}]
    return result
