"""Requests that a cluster needs in order to heal, and that must not wait for Regate."""

from collections.abc import Collection

from regate.admission.export.reach import Need

LEASES = ("coordination.k8s.io", "leases")

_ESSENTIAL = (
    LEASES,
    ("", "nodes"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
    ("certificates.k8s.io", "certificatesigningrequests"),
)


def left_out(needs: Collection[Need]) -> list[tuple[str, str]]:
    """The groups and resources that only a wildcard would bring in."""
    wildcards = {need.group for need in needs if need.resource == "*"}
    named = {need.resource for need in needs}
    return [
        (group, resource)
        for group, resource in _ESSENTIAL
        if wildcards & {"*", group} and resource not in named
    ]
