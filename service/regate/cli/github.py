"""Cases as the workflow commands that GitHub Actions turns into annotations."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from regate.bundles.loader import STDIN
from regate.cli.cases import Case
from regate.cli.reporting import printable

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(cases: Iterable[Case]) -> Iterator[str]:
    """Each is one line, whatever its texts hold, so none of them can become a command."""
    for case in cases:
        if not (level := case.annotation_level):
            continue
        place = {}
        if case.file not in ("", STDIN):
            place = {"file": PurePath(case.file).as_posix(), "line": str(case.line or 1)}
        properties = ",".join(
            f"{key}={printable(text).translate(_IN_PROPERTY)}"
            for key, text in (place | {"title": case.name}).items()
        )
        text = "\n".join(filter(None, (case.message, case.printed)))
        message = "\n".join(map(printable, text.split("\n"))).translate(_IN_MESSAGE)
        yield f"::{level} {properties}::{message}"
