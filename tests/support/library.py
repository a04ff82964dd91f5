"""The suites of the Gatekeeper library."""

from regate.rego.values.yaml_codec import decode_yaml
from tests.support.requirements import require_shared


def library_root():
    return require_shared("corpora/gatekeeper-library/library")


def read(path):
    return decode_yaml(path.read_bytes())


def library_tests():
    """Each test, with the folder that its paths start from."""
    for suite in sorted(library_root().rglob("suite.yaml")):
        yield from ((suite.parent, test) for test in read(suite)["tests"])


def without_cel(template):
    for target in template["spec"]["targets"]:
        target["code"] = [each for each in target.get("code", []) if each["engine"] == "Rego"]
    return template
