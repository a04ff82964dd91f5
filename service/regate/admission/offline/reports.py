"""What a review of manifests found, as JSON and as SARIF."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from regate.admission.offline.reviewing import Finding, Reviewed
from regate.rego.values import Object

_SARIF_LEVELS = {"deny": "error", "warn": "warning"}


def title(reviewed: Reviewed) -> str:
    request = reviewed.request
    return (
        f"{request.kind.kind} {'/'.join(filter(None, (request.namespace, request.name)))}".strip()
    )


def as_json(reviews: Sequence[Reviewed]) -> list[Object]:
    return [_record(reviewed, finding) for reviewed in reviews for finding in reviewed.findings]


def _record(reviewed: Reviewed, finding: Finding) -> Object:
    violation, request = finding.violation, reviewed.request
    return {
        "constraint": violation.constraint,
        "kind": violation.kind,
        "action": violation.action,
        "message": violation.message,
        "details": violation.details,
        "failure": violation.failure,
        "file": reviewed.resource.file,
        "line": reviewed.resource.line,
        "object": {
            "apiVersion": request.kind.api_version,
            "kind": request.kind.kind,
            "namespace": request.namespace,
            "name": request.name,
        },
        "asPod": finding.judged.generated,
        **({"impliedBy": violation.implied_by} if violation.implied_by else {}),
        **({"explanation": finding.explanation.as_json()} if finding.explanation else {}),
    }


def as_sarif(reviews: Sequence[Reviewed]) -> Object:
    results = [_result(reviewed, finding) for reviewed in reviews for finding in reviewed.findings]
    rules = [{"id": name} for name in sorted({result["ruleId"] for result in results})]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": "regate", "rules": rules}}, "results": results}],
    }


def _result(reviewed: Reviewed, finding: Finding) -> Object:
    violation, path = finding.violation, Path(reviewed.resource.file)
    uri = path.as_uri() if path.is_absolute() else quote(bytes(path))
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": reviewed.resource.line}}
    return {
        "ruleId": f"{violation.kind}/{violation.constraint}",
        "level": _SARIF_LEVELS.get(violation.action, "note"),
        "message": {"text": f"{title(reviewed)}: {violation.message}"},
        "locations": [{"physicalLocation": place}],
    }
