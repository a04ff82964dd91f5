"""Carries Gatekeeper's flags and webhook settings over, and names those that have no place."""

from collections.abc import Iterator

from regate.controller.migration.findings import Findings
from regate.controller.migration.gatekeeper import Gatekeeper
from regate.rego.values import Object

_WEBHOOK_PORT, _METRICS_PORT = 8443, 8282  # the chart's
_UNMATCHED_FLAGS = {
    "audit-from-cache": "the audit lists every kind that a constraint matches",
    "emit-audit-events": "the audit writes PolicyReports",
    "enable-admission-violation-export": "denials are Events, and go to the decision log",
    "enable-violation-export": "the audit writes PolicyReports",
    "log-denies": "use the decision log",
    "log-mutations": "use the decision log",
    "mutation-annotations": "a mutated object is not marked",
}
_FEATURES = {
    "enable-external-data": "Providers",
    "enable-generator-resource-expansion": "ExpansionTemplates",
    "enable-k8s-native-validation": "templates in CEL",
    "enable-referential-rules": "templates that read the inventory",
}


def carried_over(gatekeeper: Gatekeeper, found: Findings) -> Object:
    """The chart's values."""
    controller: Object = {"enabled": True, "gatekeeperNamespace": gatekeeper.namespace}
    if intervals := _numbers(gatekeeper, "audit-interval"):
        controller["auditInterval"] = f"{min(filter(None, intervals), default=0)}s"
    if limits := _numbers(gatekeeper, "constraint-violations-limit"):
        controller["violationLimit"] = max(limits)
    found.unmatched += _unmatched(gatekeeper)
    found.stricter += _exempted(gatekeeper)
    values = {"controller": controller, "webhooks": _webhook_settings(gatekeeper, found)}
    return values | _network(gatekeeper)


def _numbers(gatekeeper: Gatekeeper, flag: str) -> list[int]:
    return [int(each) for each in gatekeeper.flag(flag) if each.isdecimal()]


def _webhook_settings(gatekeeper: Gatekeeper, found: Findings) -> Object:
    """Regate has one value of each, so it takes the one that admits least."""
    if not (webhooks := gatekeeper.all_webhooks):
        found.others.append("Gatekeeper has no webhooks here, so there are no exemptions to copy")
        return {}
    lenient = [each["name"] for each in webhooks if each["failurePolicy"] == "Ignore"]
    fails_open = len(lenient) == len(webhooks)
    if fails_open:
        found.others.append(
            "like Gatekeeper, Regate would admit everything while it is down: "
            "consider webhooks.failurePolicy=Fail"
        )
    elif lenient:
        found.stricter.append(f"while it is down, it refuses what {', '.join(lenient)} admits")
    return {
        "failurePolicy": "Ignore" if fails_open else "Fail",
        "timeoutSeconds": max(each["timeoutSeconds"] for each in webhooks),
    }


def _network(gatekeeper: Gatekeeper) -> Object:
    """On the host's network, the two must be able to share a node."""
    if not (pods := [each for each in gatekeeper.pods if each.get("hostNetwork")]):
        return {}
    containers = (each for pod in pods for each in pod["containers"])
    taken = {port["containerPort"] for each in containers for port in each.get("ports", ())}

    def free(port: int) -> int:
        return free(port + 1) if port in taken else port

    ports = {"webhook": free(_WEBHOOK_PORT), "metrics": free(_METRICS_PORT)}
    return {"hostNetwork": True, "ports": ports}


def _unmatched(gatekeeper: Gatekeeper) -> Iterator[str]:
    for flag, instead in _UNMATCHED_FLAGS.items():
        if gatekeeper.turns(flag, on=True):
            yield f"--{flag}: {instead}"
    for backend in sorted({*gatekeeper.flag("metrics-backend")} - {"prometheus"}):
        yield f"--metrics-backend={backend}: metrics are served to Prometheus"
    if any(gatekeeper.flag("client-ca-name")):
        yield "--client-ca-name: the chart does not authenticate the API server; see networkPolicy"


def _exempted(gatekeeper: Gatekeeper) -> Iterator[str]:
    for webhook in gatekeeper.all_webhooks:
        name = webhook["name"]
        if webhook.get("objectSelector"):
            yield f"the objects that the objectSelector of {name} leaves out"
        for each in webhook.get("matchConditions") or ():
            yield f"the requests that the match condition {each['name']} of {name} leaves out"
    for flag, subject in _FEATURES.items():
        if gatekeeper.turns(flag, on=False):
            yield f"by {subject}, which --{flag}=false turns off in Gatekeeper"
