"""Reads JUnit XML as a CI system does."""

from xml.etree import ElementTree

_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def junit_cases(text):
    """Each case's name and how it ended. The totals must agree with them."""
    root = ElementTree.fromstring(text)
    for group in (root, *root):
        assert int(group.get("tests")) == len(group.findall(".//testcase"))
        for tag, count in _COUNTS.items():
            assert int(group.get(count)) == len(group.findall(f".//{tag}"))
    return [
        (case.get("name"), next((each.tag for each in case if each.tag in _COUNTS), "passed"))
        for case in root.iter("testcase")
    ]
