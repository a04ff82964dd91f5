"""The error of a cluster that cannot be reached or read."""

from regate.rego.errors import RegoError

CLUSTER_ERROR = "cluster_error"


class ClusterError(RegoError):
    """`status` is the API server's HTTP status, if it answered with one."""

    def __init__(self, message: str, status: int | None = None, hint: str | None = None) -> None:
        super().__init__(CLUSTER_ERROR, message, None, hint)
        self.args = (message, status, hint)
        self.status = status


class UnknownKindError(ClusterError):
    """The cluster does not serve this kind, as when its CRD is not installed."""
