"""The real OPA judges what parses, and as what."""

import json
import re
import subprocess

import pytest

from regate.rego.builtins.rego import parse_module as json_tree_of
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.syntax import parse_module
from regate.rego.values import parse_number
from tests.rego.syntax.programs import MODULES
from tests.support.corpora import read_corpus
from tests.support.requirements import require_program

OPA = require_program("opa")


def opa_trees(sources):
    """OPA's tree of each v1 source, or None where it does not parse."""
    query = '{i: tree | some i, source in input; tree := rego.parse_module("t.rego", source)}'
    command = [OPA, "eval", "--format", "raw", "--stdin-input", query]
    output = subprocess.run(command, input=json.dumps(sources).encode(), capture_output=True)
    trees = json.loads(output.stdout, parse_float=parse_number)
    return [trees.get(str(index)) for index in range(len(sources))]


def our_tree(source):
    try:
        return json_tree_of("t.rego", source)
    except BuiltinError:
        return None


def opa_parses_as_v0(sources, folder):
    for index, source in enumerate(sources):
        (folder / f"{index}.rego").write_bytes(source.encode())
    command = [OPA, "check", "--v0-compatible", "--format", "json", "--max-errors", "-1", "."]
    output = subprocess.run(command, cwd=folder, capture_output=True)
    refused = {error["location"]["file"] for error in json.loads(output.stderr)["errors"]}
    return [f"{index}.rego" not in refused for index in range(len(sources))]


def parses_as_v0(source):
    try:
        parse_module("t.rego", source, 0)
    except RegoError:
        return False
    return True


@pytest.fixture(scope="module")
def trees():
    return dict(zip(MODULES, opa_trees(MODULES), strict=True))


@pytest.fixture(scope="module")
def v0_verdicts(tmp_path_factory):
    verdicts = opa_parses_as_v0(MODULES, tmp_path_factory.mktemp("v0"))
    return dict(zip(MODULES, verdicts, strict=True))


@pytest.mark.parametrize("source", MODULES, ids=lambda source: source.removeprefix("package a\n"))
def test_odd_program(source, trees, v0_verdicts):
    assert our_tree(source) == trees[source]
    if not re.search('[$]["`]', source):  # OPA takes v0 template strings only from a bundle
        assert parses_as_v0(source) == v0_verdicts[source]


def test_conformance_modules_have_opas_trees():
    cases = read_corpus("opa-conformance.jsonl.gz")
    sources = sorted({source for case in cases for source in case.get("modules", [])})
    for source, tree in zip(sources, opa_trees(sources), strict=True):
        assert tree is not None
        assert our_tree(source) == tree, source
