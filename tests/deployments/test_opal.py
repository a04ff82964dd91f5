"""The real OPAL server and client, with Regate as the OPA that the client starts and feeds."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.control_plane import free_port
from tests.support.deployments import site
from tests.support.requirements import require_program
from tests.support.server import wait_until, write_bundle

POLICY = """package app
import rego.v1
default allow := false
allow if data.users[input.user].role in data.roles.%s
"""


def commit(repository, files):
    write_bundle(repository, files)
    git = [
        require_program("git"),
        "-C",
        repository,
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.com",
    ]
    for command in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "policy"]):
        subprocess.run([*git, *command], check=True, capture_output=True)


@contextmanager
def opal(part, folder, port, **settings):
    command = [
        require_program("opal-uvicorn"),
        f"opal_{part}.main:app",
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    env |= {f"OPAL_{name.upper()}": str(value) for name, value in settings.items()}
    with (folder / f"{part}.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
    with process:
        try:
            yield
        finally:
            # The client starts its OPA in a session of its own.
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            children = [int(pid) for each in lists for pid in each.read_text().split()]
            for pid in (process.pid, *children):
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)


def test_a_policy_from_git_and_a_data_update_arrive(tmp_path):
    with site(tmp_path, "regate") as here, httpx.Client(trust_env=False) as http:
        repository, server_port = here.folder / "repository", free_port()
        server_url = f"http://127.0.0.1:{server_port}"
        commit(
            repository,
            {
                "app.rego": POLICY % "writers",
                "roles/data.json": {"writers": ["editor"], "readers": ["guest"]},
            },
        )
        here.management.bundles["/users"] = json.dumps({"ada": {"role": "editor"}}).encode()
        here.management.bundles["/bob"] = json.dumps({"role": "editor"}).encode()

        def entry(source, path):
            return {
                "url": here.management.url + source,
                "topics": ["policy_data"],
                "dst_path": path,
            }

        def allowed():
            with suppress(httpx.TransportError):
                url = f"http://{here.address}/v1/data/app/allow"
                answers = {
                    user: http.post(url, json={"input": {"user": user}}) for user in ("ada", "bob")
                }
                return [user for user, each in answers.items() if each.json().get("result")]
            return None

        server = opal(
            "server",
            here.folder,
            server_port,
            policy_repo_url=repository,
            policy_repo_main_branch="main",
            policy_repo_polling_interval=1,
            leader_lock_file_path=here.folder / "leader.lock",
            data_config_sources=json.dumps({"config": {"entries": [entry("/users", "/users")]}}),
        )
        client = opal(
            "client",
            here.folder,
            free_port(),
            server_url=server_url,
            policy_store_url=f"http://{here.address}",
            inline_opa_exec_path=Path(sys.executable).with_name("regate"),
            inline_opa_config=json.dumps({"addr": here.address}),
            opa_health_check_policy_enabled=True,
        )
        with server, client:
            wait_until(lambda: allowed() == ["ada"], "the policy and its data", patience=120)
            update = {"entries": [entry("/bob", "/users/bob")]}
            http.post(f"{server_url}/data/config", json=update).raise_for_status()
            wait_until(lambda: allowed() == ["ada", "bob"], "the data update")
            assert http.get(f"http://{here.address}/v1/data/system/opal/healthy").json()["result"]
            commit(repository, {"app.rego": POLICY % "readers"})
            wait_until(lambda: allowed() == [], "the new commit")
            assert "Regate" in http.get(f"http://{here.address}/").text
