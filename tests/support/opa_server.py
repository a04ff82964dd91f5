"""The real `opa`, serving on loopback."""

import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support.control_plane import free_port
from tests.support.requirements import require_program
from tests.support.server import wait_until


@contextmanager
def opa_server(*arguments, env=None):
    """Takes the arguments of `opa run --server`, and gives the base URL once it is healthy."""
    address = f"127.0.0.1:{free_port()}"
    quiet = ["--skip-version-check", "--log-level=error"]
    command = [require_program("opa"), "run", "--server", f"--addr={address}", *quiet, *arguments]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env) as process:
        try:
            wait_until(lambda: _is_up(process, address), "opa to start")
            yield f"http://{address}"
        finally:
            process.kill()


def _is_up(process, address):
    assert process.poll() is None, "opa exited"
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{address}/health?bundles", trust_env=False).is_success
    return False
