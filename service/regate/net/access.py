"""What the operator lets policies reach."""

import os
from collections.abc import Sequence

from regate.rego.builtins.refusals import unsupported
from regate.rego.errors import BuiltinError
from regate.rego.values import quote


class Access:
    def __init__(self, hosts: Sequence[str] | None, env: Sequence[str]) -> None:
        for name, given in (("allowed_hosts", hosts), ("allowed_env", env)):
            if isinstance(given, str):
                raise TypeError(f"{name} takes a list of names, not one string")
        self._as_given = None if hosts is None else frozenset(hosts)
        self._hosts = frozenset(host.lower().strip("[]") for host in hosts or ())
        self._env_names = frozenset(env)
        self.env = {name: os.environ[name] for name in env if name in os.environ}

    def check_host(self, name: str) -> None:
        if self._as_given is not None and not (name.isascii() and name.lower() in self._hosts):
            raise BuiltinError(f"unallowed host: {name}")

    def check_socket(self, path: str) -> None:
        """The host in a `unix://` URL is a mere label, so the limit applies to the path."""
        if self._as_given is not None and not ("/" in path and path in self._as_given):
            message = f"http.send: unallowed host: socket {quote(path)}"
            raise unsupported(message, "allow its path with --allow-host")

    def variable(self, name: str) -> str:
        if name not in self._env_names:
            message = f"http.send: policies may not read the environment variable {quote(name)}"
            raise unsupported(message, "allow it with --allow-env")
        return self.env.get(name, "")
