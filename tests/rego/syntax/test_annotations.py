"""METADATA blocks, with the real OPA as the judge."""

import json
import subprocess

import pytest

from regate.rego.errors import RegoError
from regate.rego.syntax import parse_module
from tests.support.requirements import require_program

BLOCKS = [
    "title: 1.10\ndescription: |\n  two\n  lines\norganizations: [1, yes, null]",
    "title: null\ncustom: {}\nunknown: 1",
    "custom: {a: yes, on: n, b: true, c: 1.10, d: 0o7, e: 1_000, f: ~, 1: '2', g: [{h: 1e3}]}",
    "custom: {day: 2024-02-29, at: 2024-02-29T10:00:00+02:00, no: 2024-13-01, t: 12:30}",
    "custom:\n  a: &a {x: 1, y: 2}\n  b: {y: 3, <<: *a}",
    "labels: {team: core}",
    r"""custom: {a: [b:, c], d: {e:}, f: "it\'s", g: !!str 1, h: !!int '2'}""",
    "entrypoint: yes",
    "entrypoint: false\nscope: document",
    "authors: [Ada  L <ada@example.com>, <x@example.com>, {name: ' B '}]",
    "related_resources: ['HTTP://example.com/a b?c d', {ref: ' x ', description: ' d '}]",
    'schemas:\n- input: schema.a["b"]\n- data.x[1]: {type: string}',
    "null",
    *("", "just text", "title: [", "title: [a]", "title: a\ntitle: b", "custom: 1", "labels: 1"),
    *("scope: nowhere", "scope: package", "scope: rule\nentrypoint: true", "entrypoint: maybe"),
    *("authors: ['']", "authors: [{}]", "authors: a", "authors: [1]", "related_resources: [{}]"),
    *("schemas: [{x: schema}]", "schemas: [{input: x}]", "schemas: [{input: 1}]"),
]
MODULES = [
    "package a\n# METADATA\n" + "".join(f"# {line}\n" for line in block.split("\n"))
    for block in BLOCKS
] + [
    "# METADATA\n# title: a\npackage a\n",
    "# METADATA\n# title: a\n# METADATA\n# scope: subpackages\npackage a\n",
    "# METADATA\n# scope: rule\npackage a\n",
    "package a\n# METADATA\n# title: a\nimport input.x\n",
    "package a\n#METADATA, please\n#title: a\n\n# a: [\n",
    "package a\n # METADATA\n# title: a\n # a: [\n",
    "package a\n# METADATA\n # title: a\n",
    "package a\n# about METADATA\n# a: [\n",
    "package a\nq if {\n# METADATA\n# title: a\n\ttrue\n}\n",
]


def our_annotations(source):
    try:
        module = parse_module("a.rego", source)
    except RegoError:
        return None
    return [each.fields for each in (*module.rules[-1].annotations, *module.annotations)]


@pytest.mark.parametrize("start", MODULES)
def test_annotations_are_opas(start, tmp_path):
    source = f"{start}p := rego.metadata.chain()\n"
    (tmp_path / "a.rego").write_text(source)
    command = [require_program("opa"), "eval", "--format", "raw", "--data", "a.rego", "data.a.p"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True)
    chain = None if output.returncode else json.loads(output.stdout)
    want = chain and [link["annotations"] for link in chain if link.get("annotations")]
    assert our_annotations(source) == want


def test_block_above_nothing_is_refused():
    with pytest.raises(RegoError, match="invalid annotation scope"):
        parse_module("a.rego", "package a\n# METADATA\n# title: a\n")


def test_yaml_error_points_at_its_line():
    with pytest.raises(RegoError) as caught:
        parse_module("a.rego", "# METADATA\n# title: a\n# authors: 1\npackage a")
    assert caught.value.location.row == 3
