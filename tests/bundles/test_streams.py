"""Manifests are read as kubectl reads them, and a character that cannot be seen is named."""

import json

import pytest

from regate.bundles import BundleError
from regate.bundles.resources import parse_resources, read_resources
from tests.support.admission import as_yaml, manifest

A, B = manifest(name="a"), manifest(name="b")
YAML_A, YAML_B = as_yaml(A), as_yaml(B)
BARE_B = {"metadata": B["metadata"]}

READABLE = {
    "JSON in a row": f"{json.dumps(A)}\n{json.dumps(B, indent=2)}",
    "JSON with nothing between": json.dumps(A) + json.dumps(B),
    "a mark after a separator": f"\ufeff{YAML_A}---\n\ufeff{YAML_B}",
    "a mark before a separator": f"\ufeff---\n{YAML_A}\ufeff---\n{YAML_B}",
    "a mark after a comment": f"{YAML_A}---\n# Source: b\n\ufeff{YAML_B}",
    "a comment on the separator": f"{YAML_A}---# the next\n{YAML_B}".replace("\n", "\r\n"),
    "a key twice": f"{YAML_A}kind: Pod\n---\n{YAML_B}metadata: {{namespace: shop, name: b}}\n",
    "items of any kind": as_yaml(A | {"items": [B]}),
    "items that take their holder's kind": as_yaml(A | {"items": [BARE_B]}),
    "items within items": as_yaml(
        {"apiVersion": "v1", "kind": "List", "items": [A | {"items": [B]}]}
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", READABLE)
def test_both_objects_are_found(name, encoding):
    found = parse_resources("m.yaml", READABLE[name].encode(encoding), only_objects=True)
    assert [(each.kind, each.name) for each in found] == [("Pod", "a"), ("Pod", "b")]


def test_json_in_a_row_keeps_its_lines():
    text = f"\n{json.dumps(A, indent=1)}\n\n{json.dumps(B)}"
    assert [each.line for each in parse_resources("m.json", text.encode())] == [2, 11]
    with pytest.raises(BundleError, match=r"m\.json:12: invalid JSON"):
        parse_resources("m.json", f"{text}\n{{]".encode())


@pytest.mark.parametrize(
    ("text", "want"),
    [
        (as_yaml({"kind": "List", "items": [A]}), "m.yaml:1: .* no `apiVersion`"),
        (as_yaml({"apiVersion": "v1", "items": [A]}), "no `kind`"),
        (as_yaml({"items": [A]}), "no `apiVersion`"),
        (f"{YAML_A}kind: Secret\n", "m.yaml:6: `kind` is already set on line 2"),
        (f"{YAML_A}spec:\n\thostPID: true\n", "line 7 is indented with a tab"),
        (f"{YAML_A}spec:\n  a: 1\n\tb: 2\n", "line 8 is indented with a tab"),
        (f"{YAML_A}spec:\n  a:\u00a01\n  b: 2\n", r"line 7 has a no-break space \(U\+00A0\)"),
        (f"{YAML_A}spec:\n  hostPID:\u00a0true\n", "m.yaml:7: a no-break space"),
        (f"{YAML_A}spec:\n\u00a0\u00a0hostPID: true\n", "m.yaml:7: a no-break space"),
        (f"{YAML_A}spec:\n  - \u200bx\n", "m.yaml:7: a zero width space"),
        (f"{YAML_A}# caf\udce9\n", "m.yaml:6: the text is not valid UTF-8"),
    ],
)
def test_refusals(text, want):
    with pytest.raises(BundleError, match=want):
        parse_resources("m.yaml", text.encode(errors="surrogateescape"))


def test_a_no_break_space_within_text_is_text():
    text = f'{YAML_A}a: Note:\u00a0b\u00a0c\nb: "\u00a0"\nc: |\n  \u00a0d\n'
    [found] = parse_resources("m.yaml", text.encode())
    assert [found.value[key] for key in "abc"] == ["Note:\u00a0b\u00a0c", "\u00a0", "\u00a0d\n"]


@pytest.mark.parametrize(
    "head",
    [
        "",
        "kind: Kustomization\nmetadata: {name: a}\n",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
    ],
)
def test_a_kustomization_is_no_object(head):
    found = read_resources(
        "a/kustomization.yaml", f"{head}resources: [b]".encode(), only_objects=True
    )
    assert (found.resources, found.warnings) == ((), ())


def test_a_kustomization_of_flux_is_one():
    flux = manifest("Kustomization", api="kustomize.toolkit.fluxcd.io/v1", spec={})
    assert len(parse_resources("kustomization.yaml", as_yaml(flux).encode())) == 1
