"""Traces the objects that `helm template` prints back to the chart's files."""

import json
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from regate.bundles.resources import Resource

_SEPARATOR = re.compile(r"---(\s|#|$)")
_SOURCE = re.compile(r"# Source: ([^/:]+/(?:charts/[^/]+/)*(templates|crds)/.*\S)\s*")


def traced(resources: Sequence[Resource], content: bytes, chart: str = "") -> list[Resource]:
    """The objects of `content`, each in the file that its `# Source:` line names, if it has one.

    Helm starts that path with the chart's name, and `chart` is the folder to put in its place.
    Helm does not say which line of a template made what, so an object is at line 1.
    """
    text = content.decode(json.detect_encoding(content), "replace")
    sources = dict(_sources(text))
    starts, found = list(sources), []
    for resource in resources:
        source = sources[starts[bisect_right(starts, resource.line) - 1]]
        if source and chart:
            source = posixpath.normpath(posixpath.join(chart, source.partition("/")[2]))
        found.append(replace(resource, file=source, line=1, lines={}) if source else resource)
    return found


def _sources(text: str) -> Iterator[tuple[int, str]]:
    """Each line at which the source changes. It is empty where Helm names none."""
    yield 0, ""
    is_at_start, is_copied = True, False
    # These end a line for the YAML parser, which has numbered the objects' lines.
    for number, written in enumerate(re.split("\r\n|[\r\n\x85\u2028\u2029]", text), 1):
        line = written.removeprefix("\ufeff")
        if _SEPARATOR.match(line):
            is_at_start = True
            # Helm names a template before each of its documents, but a file in `crds` only once.
            if not is_copied:
                yield number, ""
        elif is_at_start and line.strip():
            is_at_start = False  # a later comment is the template's own
            if (named := _SOURCE.fullmatch(line)) and ".." not in named[1].split("/"):
                is_copied = named[2] == "crds"
                yield number, named[1]
