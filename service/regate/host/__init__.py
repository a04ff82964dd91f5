"""The world outside a policy: the network, files and the environment, as far as it may see them."""

import os
from collections.abc import Sequence

from regate.rego.runtime.host import Host

__all__ = ["make_host"]


def make_host(
    *, allowed_hosts: Sequence[str] | None = None, allowed_env: Sequence[str] = ()
) -> Host:
    env = {name: os.environ[name] for name in allowed_env if name in os.environ}
    return Host(runtime={"env": env})
