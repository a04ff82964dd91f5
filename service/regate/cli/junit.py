"""Cases as JUnit XML."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from regate.cli.cases import Case

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_ELEMENTS = {"fail": "failure", "error": "error", "skip": "skipped"}
_COUNTS = {"fail": "failures", "error": "errors", "skip": "skipped"}
# XML cannot hold most of these, even as references. The rest could steer a terminal.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def junit_report(cases: Iterable[Case]) -> str:
    suites: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        suites[case.suite].append(case)
    everything = [case for members in suites.values() for case in members]
    root = Element("testsuites", {"name": "regate", **_counts(everything)})
    for name, members in suites.items():
        suite = SubElement(root, "testsuite", {"name": name, **_counts(members)})
        seen: Counter[str] = Counter()
        for case in members:
            # Some readers keep only one case of a name, which could be the one that passed.
            seen[case.name] += 1
            repeat = f" #{seen[case.name]}" if seen[case.name] > 1 else ""
            suite.append(_element(case, case.name + repeat))
    indent(root)
    text = tostring(root, encoding="unicode")
    return f"{_DECLARATION}\n{_FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)}"


def _counts(cases: Sequence[Case]) -> dict[str, str]:
    counts = Counter[str](case.status for case in cases)
    return {"tests": str(len(cases))} | {key: str(counts[each]) for each, key in _COUNTS.items()}


def _element(case: Case, name: str) -> Element:
    element = Element("testcase", name=name, classname=case.suite)
    if case.file:
        element.set("file", case.file)
    if case.line:
        element.set("line", str(case.line))
    if case.seconds is not None:
        element.set("time", f"{case.seconds:.6f}")
    if tag := _ELEMENTS.get(case.status):
        SubElement(element, tag, message=case.message.partition("\n")[0]).text = case.message
    if case.printed:
        SubElement(element, "system-out").text = case.printed
    return element
