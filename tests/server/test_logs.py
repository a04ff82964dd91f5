"""The log keeps users' text from passing for log lines or terminal commands."""

import json
import subprocess
import sys

SCRIPT = """
import logging, sys, structlog
from regate.server.logs import configure_logging

configure_logging(level="info", format=sys.argv[1])
log = structlog.get_logger()
log.debug("hidden")
log.info("print", text="a\\nforged \\x1b[2J")
log.error("reload failed", error="t.rego:1:1: wrong\\n    \\x1b[2Jsource")
logging.getLogger("library").warning("from a %s", "library")
"""


def log_lines(format):
    command = [sys.executable, "-c", SCRIPT, format]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()


def test_json_away_from_a_terminal():
    records = [json.loads(line) for line in log_lines("auto")]
    assert [(record["level"], record["event"]) for record in records] == [
        ("info", "print"),
        ("error", "reload failed"),
        ("warning", "from a library"),
    ]
    assert records[0]["text"] == "a\nforged \x1b[2J"


def test_text():
    printed, failed, *details, library = log_lines("text")
    assert r"a\nforged \x1b[2J" in printed
    assert "reload failed" in failed
    assert details == ["    t.rego:1:1: wrong", "        ?[2Jsource"]
    assert "from a library" in library
