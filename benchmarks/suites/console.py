"""What the console costs the REST API: the same server with it, beside one without it.

The work is that of the `server` suite. With a page open, the list of decisions is asked for each
second, as a browser does. A search that finds nothing is the worst case: it masks all that it may.
"""

from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import httpx

from benchmarks import servers, workloads
from benchmarks.load import compare_rates, post
from benchmarks.report import require_agreement
from benchmarks.suites.server import CONNECTIONS, URL, USERS
from tests.support.console import CONSOLE
from tests.support.server import PATIENCE, write_bundle

OFF = "off"
PAGES = {
    "no page open": None,
    "the Decisions page open": {},
    "a search open that finds nothing": {"text": "in no decision"},
}


def run(quick):
    workload, rounds = workloads.rbac(USERS), defaultdict(list)
    bodies = [{"input": each} for each in workload.inputs]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        bundle = write_bundle(Path(folder), {**workload.modules, "data.json": workload.data})
        off, on = (stack.enter_context(servers.regate(bundle, *flags)) for flags in ((), CONSOLE))
        require_agreement("the console", on.post(URL, bodies), off.post(URL, bodies))

        def measure(name, server):
            rounds[name].append(post(server, URL, bodies, connections=CONNECTIONS, seconds=2))

        post(on, URL, bodies, connections=CONNECTIONS, seconds=3)  # fills its buffer
        for _ in range(1 if quick else 7):
            measure(OFF, off)
            for name, filters in PAGES.items():
                with _page_open(on, filters):
                    measure(name, on)
    for name in PAGES:
        yield compare_rates(f"POST /v1/data, {name}", rounds[name], rounds[OFF])


@contextmanager
def _page_open(server, filters):
    closed, statuses = Event(), set()

    def poll():
        with servers.client_core(), httpx.Client(timeout=PATIENCE, trust_env=False) as client:
            while not closed.wait(1):
                url = f"http://{server.console}/console/api/decisions"
                statuses.add(client.get(url, params=filters | {"poll": 1}).status_code)

    if filters is None:
        yield
        return
    (page := Thread(target=poll)).start()
    try:
        yield
    finally:
        closed.set()
        page.join()
    require_agreement("the console's page", statuses, {200})
