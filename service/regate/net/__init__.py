"""Outgoing HTTP, and the host through which a policy sees the network and the environment.

Every request that Regate makes goes through `client.Client`. `http_send` calls it for policies,
`services` for bundles and log uploads, and `regate.kube` for the Kubernetes API.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from regate.net.access import Access
from regate.rego.errors import BuiltinError
from regate.rego.runtime.host import Host, HttpRequest, HttpResponse

if TYPE_CHECKING:
    from regate.net.http_send import PolicyClient

__all__ = ["make_host"]

# Policies compare `opa.runtime().version` to learn what the language can do.
_OPA_VERSION = "1.17.0"


def make_host(
    *,
    allowed_hosts: Sequence[str] | None = None,
    allowed_env: Sequence[str] = (),
    max_response_bytes: int = 16 * 2**20,
) -> Host:
    """A host with the real clock and network. Policies that share one share its caches.

    `allowed_hosts` lists the host names, IP addresses and Unix socket paths that policies may
    reach; None means any. `allowed_env` lists the environment variables that they may read.
    """
    access = Access(allowed_hosts, allowed_env)
    network = _Network(access, max_response_bytes)
    runtime = {"env": access.env, "version": _OPA_VERSION, "commit": ""}
    return Host(
        runtime=runtime,
        allowed_env=frozenset(allowed_env),
        send=network.send,
        resolve=network.resolve,
    )


class _Network:
    """Most policies never use the network, so its libraries load on first use."""

    def __init__(self, access: Access, max_response_bytes: int) -> None:
        self._access = access
        self._max_response_bytes = max_response_bytes

    @cached_property
    def _client(self) -> "PolicyClient":
        from regate.net.http_send import PolicyClient

        return PolicyClient(self._access, self._max_response_bytes)

    def send(self, request: HttpRequest, timeout: float) -> HttpResponse:
        return self._client.send(request, timeout)

    def resolve(self, name: str, timeout: float) -> list[str]:
        from regate.net.resolver import resolve

        self._access.check_host(name)
        try:
            return resolve(name, timeout)
        except OSError as error:
            raise BuiltinError(str(error) or f"lookup {name}: timed out") from None
