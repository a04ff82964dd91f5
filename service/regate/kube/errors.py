"""The error of a cluster that cannot be reached or read."""

from collections.abc import Sequence

from regate.kube.objects import GroupVersionKind
from regate.rego.errors import RegoError

CLUSTER_ERROR = "cluster_error"


class ClusterError(RegoError):
    """`status` is the API server's HTTP status, if it answered with one."""

    is_transient = True

    def __init__(self, message: str, status: int | None = None, hint: str | None = None) -> None:
        super().__init__(CLUSTER_ERROR, message, None, hint)
        self.args = (message, status, hint)
        self.status = status


def unknown_kinds(kinds: Sequence[GroupVersionKind]) -> ClusterError:
    names = " or ".join(f"{kind.kind} ({kind.api_version})" for kind in kinds)
    hint = "check the group, version and kind, or install its CustomResourceDefinition"
    return ClusterError(f"the cluster has no {names} to list and watch", hint=hint)
