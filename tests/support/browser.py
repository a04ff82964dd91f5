"""A real Chromium, found on PATH, that can reach nothing but loopback."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.requirements import require_program
from tests.support.server import PATIENCE

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]


@contextmanager
def chromium():
    program = require_program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE * 1000)
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=_FLAGS) as browser,
    ):
        yield browser


@contextmanager
def watched_page(browser, **options):
    """Fails on a script's error, a breach of the Content-Security-Policy, or another host."""
    faults = []

    def note_request(request):
        if urlsplit(request.url).hostname != "127.0.0.1":
            faults.append(f"a request for {request.url}")

    def note_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("request", note_request)
        page.on("console", note_message)
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert faults == []
