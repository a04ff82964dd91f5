"""Real Envoy, nginx and Traefik on loopback, running the files of examples/gateway.

with Server(example / "policy") as regate, demo_api() as api:
    with running_gateway("envoy", tmp_path, regate, api) as port:
        send(port, "GET", "/health")
"""

import http.client
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from typing import NamedTuple

import yaml

from tests.support.control_plane import free_port
from tests.support.requirements import ROOT, require_program
from tests.support.server import PATIENCE, wait_until

EXAMPLE = ROOT / "examples/gateway"
GATEWAYS = ("envoy", "nginx", "traefik")
LOOPBACK = "127.0.0.1"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: str


def copy_example(folder):
    """Without the key that a user may have made in the checkout."""
    leave_out = shutil.ignore_patterns("demo-key.pem", "keys", "__pycache__")
    return shutil.copytree(EXAMPLE, folder / "gateway", ignore=leave_out)


def mint_token(example, user, tenant, *roles):
    """The first call adds the public key to the copy's policy."""
    require_program("openssl")
    command = [example / "mint-token", user, tenant, *roles]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def send(port, method, target, headers=(), body=None):
    """The target goes out exactly as written, and so does a repeated header."""
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout=PATIENCE)
    try:
        connection.putrequest(method, target, skip_accept_encoding=True)
        for name, value in headers.items() if isinstance(headers, dict) else headers:
            connection.putheader(name, value)
        if body is not None:
            connection.putheader("content-length", len(body))
        connection.endheaders(body)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read().decode(errors="replace"))
    finally:
        connection.close()


def port_of(address):
    return int(address.rpartition(":")[2])


@contextmanager
def listening(command, port):
    """Runs a program, whose output pytest captures, and waits until it takes connections."""

    def accepts():
        assert process.poll() is None, f"{command[0]} exited"
        with suppress(OSError), socket.create_connection((LOOPBACK, port)):
            return True

    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_until(accepts, command[0])
            yield port
        finally:
            process.terminate()


def demo_api():
    port = free_port()
    return listening([sys.executable, EXAMPLE / "api.py", f"{LOOPBACK}:{port}"], port)


@contextmanager
def running_gateway(name, folder, regate, api_port, edit=lambda text: text):
    """Yields its port. The file is the one that the compose file mounts, with other addresses."""
    service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"][name]
    source, mounted_at, _ = service["volumes"][0].split(":")
    port = free_port()
    ports = {
        ("0.0.0.0", 8080): port,
        ("api", 8000): api_port,
        ("regate", 8181): port_of(regate.http_address),
        ("regate", 9191): port_of(regate.grpc_address),
    }

    def localised(text):
        for (host, old), new in ports.items():
            for form in ("{}:{}", "address: {}, port_value: {}"):
                text = text.replace(form.format(host, old), form.format(LOOPBACK, new))
        assert "0.0.0.0" not in text
        return text

    file = folder / (ROOT / source).name
    file.write_text(edit(localised((ROOT / source).read_text())))
    if name == "nginx":
        command = nginx_command(folder, file)
    elif name == "envoy":
        flags = ["--concurrency", "1", "--disable-hot-restart", "--log-level", "warning"]
        command = [require_program(name), "--config-path", file, *flags]
    else:
        flags = [localised(flag).replace(mounted_at, str(file)) for flag in service["command"]]
        command = [require_program(name), *flags]
    with listening(command, port):
        # Traefik listens before it has read its routes.
        wait_until(lambda: send(port, "GET", "/health").status != 404, f"{name}'s routes")
        yield port


def nginx_command(folder, included):
    """Stands in for the image's main file, which includes conf.d."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "main.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f'http {{ access_log off; {paths} include "{included}"; }}\n'
    )
    return [require_program("nginx"), "-p", folder, "-c", "main.conf", "-e", "stderr"]
