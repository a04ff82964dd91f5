"""A feature that the server has never heard of gets its flag, its hooks and an orderly end."""

from tests.support.server import Server, write_bundle

FEATURE = """
import asyncio, os
from dataclasses import dataclass
import structlog
from regate.store.sources import LocalSource
from regate.fronts.http import Route, json_response
from regate.server.feature import Feature
from regate.server.options import value

def note(step):
    structlog.get_logger().info("step", step=step)

@dataclass(kw_only=True)
class Example(Feature):
    needed_file: str = value(None, str, "FILE", "Not ready without it.")

    def prepare(self, loading):
        loading.schemes["here"] = lambda url: LocalSource(url.removeprefix("here://"), 1 << 20)
        loading.cleanup.callback(note, "loading undone")

    async def start(self, server):
        paths = []
        server.observers.append(lambda decision: paths.append(decision.path))
        server.routes.append(Route("/paths", lambda _: json_response(paths)))
        server.readiness.append(lambda: None if os.path.exists(self.needed_file) else "no file")
        server.cleanup.callback(note, "server undone")
        server.run_in_background(self.work())

    async def work(self):
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.05)
            note("task ended")
"""


def test_every_hook(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"p.rego": "package p\nx := true"})
    site = write_bundle(tmp_path / "site", {"sitecustomize.py": FEATURE})
    env = {"PYTHONPATH": site, "REGATE_NEEDED_FILE": tmp_path / "needed"}
    with Server(f"here://{bundle}", env=env) as server:
        assert server.decide("p/x") is True
        assert server.http.get("/paths").json() == ["p/x"]
        assert server.http.get("/health?bundles").json() == {"error": "no file"}
        (tmp_path / "needed").touch()
        assert server.http.get("/health?bundles").is_success
        assert server.stop() == 0
    steps = [record["step"] for record in server.logged("step")]
    assert steps == ["task ended", "server undone", "loading undone"]
