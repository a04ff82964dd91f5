"""A real PostgreSQL on loopback."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import psycopg

from tests.support.control_plane import free_port
from tests.support.requirements import require_program
from tests.support.server import wait_until

# It sorts as people do, "a" before "B", which Rego does not.
_LOCALE = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]


@contextmanager
def postgresql():
    """Gives the keywords for `psycopg.connect`."""
    initdb, postgres = (os.path.realpath(require_program(name)) for name in ("initdb", "postgres"))
    address = {"host": "127.0.0.1", "port": free_port(), "user": "regate", "dbname": "postgres"}
    with TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [initdb, "--no-sync", "--auth=trust", "--username=regate", *_LOCALE, "data"]
        subprocess.run(create, check=True, **options)
        quick = ["-F", "-c", "jit=off", "-c", "unix_socket_directories="]
        serve = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(address["port"]), *quick]
        with subprocess.Popen(serve, stderr=subprocess.DEVNULL, **options) as process:
            try:
                wait_until(lambda: _is_up(process, address), "PostgreSQL to start")
                yield address
            finally:
                process.send_signal(signal.SIGQUIT)


def _is_up(process, address):
    assert process.poll() is None, "PostgreSQL exited"
    with suppress(psycopg.OperationalError), psycopg.connect(**address):
        return True
    return False
