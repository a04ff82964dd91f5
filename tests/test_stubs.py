"""The stubs carry no version checks, so they must be what any supported generator would write.

`make test-lowest` runs this with the oldest generator, and `make test-newest` with the newest.
"""

import ast
import runpy

from tests.support.requirements import ROOT

GENERATOR = runpy.run_path(str(ROOT / "proto/generate.py"))


def code_of(stub):
    """Only newer generators leave out the base class `object`."""
    return ast.dump(ast.parse(stub.replace(b"(object):", b":")))


def test_the_installed_generator_writes_the_same_code():
    written = GENERATOR["generate"](with_types=False)
    assert len(written) > 1
    for path, stub in written.items():
        assert code_of(stub) == code_of((ROOT / "service" / path).read_bytes()), path
        assert b"_version" not in stub.partition(b"DESCRIPTOR =")[0].partition(b"\nclass ")[0]
