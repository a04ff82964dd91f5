"""Outgoing HTTP, and the host through which a policy sees the network and the environment.

Every request that Regate makes goes through `client.Client`. `http_send` calls it for policies,
`services` for bundles and log uploads, and `regate.kube` for the Kubernetes API.
"""

import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from regate.rego.runtime.host import OPA_VERSION, Host

if TYPE_CHECKING:
    from regate.net.http_send import PolicyClient

__all__ = ["OPA_VERSION", "make_host"]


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
    for name, given in (("allowed_hosts", allowed_hosts), ("allowed_env", allowed_env)):
        if isinstance(given, str):
            raise TypeError(f"{name} takes a list of names, not one string")
    hosts = None if allowed_hosts is None else frozenset(allowed_hosts)
    env = {name: os.environ[name] for name in allowed_env if name in os.environ}
    readable = dict.fromkeys(allowed_env, "") | env

    # Most policies never use the network, so its libraries load on first use.
    @cache
    def client() -> "PolicyClient":
        from regate.net.http_send import PolicyClient

        return PolicyClient(hosts, readable, max_response_bytes)

    return Host(
        runtime={"env": env, "version": OPA_VERSION, "commit": ""},
        allowed_env=frozenset(allowed_env),
        send=lambda request, timeout: client().send(request, timeout),
        send_timeout=os.environ.get("HTTP_SEND_TIMEOUT", ""),
        resolve=lambda name, timeout: client().resolve(name, timeout),
    )
