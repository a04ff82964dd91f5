"""Documents, places and limits. Scalars are compared with OPA through `yaml.unmarshal`."""

import pytest

from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_codec import decode_yaml, decode_yaml_documents

STREAM = "---\n# nothing\n---\n\nname: é\n---\n---\n- |\n  a\n  b\n"
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))


@pytest.mark.parametrize(
    "text",
    [
        STREAM,
        STREAM.replace("\n", "\r\n"),
        "\ufeff" + STREAM,
        STREAM.encode("utf-8-sig"),
        STREAM.encode("utf-16"),
    ],
    ids=["clean", "crlf", "bom", "bom-bytes", "utf-16"],
)
def test_documents_and_their_lines(text):
    documents = [(each.line, each.value) for each in decode_yaml_documents(text)]
    assert documents == [(5, {"name": "é"}), (8, ["a\nb\n"])]


def test_ordinary_aliases_are_within_the_limit():
    text = "base: &base {a: 1, b: [2, 3]}\nall:\n" + "- <<: *base\n" * 5000
    assert decode_yaml(text)["all"] == [{"a": 1, "b": [2, 3]}] * 5000


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: 1\n b: 2", "line 2, column 3: invalid YAML"),
        ("a: 1\nb: *c", "line 2, column 4: unknown anchor 'c'"),
        ("a: &x 1\n---\nb: *x", "line 3, column 4: unknown anchor 'x'"),
        ("a: .nan", "line 1, column 4: .nan is not a JSON number"),
        ("[a]: 1", "invalid map key"),
        ("a: 1\nb: é".encode("latin-1"), "line 2: .*UTF-8"),
        pytest.param(ALIAS_BOMB, "excessive aliasing", id="alias-bomb"),
        pytest.param(ALIAS_TOWER, "more than 256 levels", id="deep-through-aliases"),
        pytest.param("[" * 1_000_000, "more than 256 levels", id="deep-flow"),
        pytest.param("- " * 1_000_000, "more than 256 levels", id="deep-block"),
    ],
)
def test_bad_yaml(text, complaint):
    with pytest.raises(DecodeError, match=complaint):
        list(decode_yaml_documents(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("locate", [False, True])
def test_a_file_may_hold_what_only_opas_parser_reads(encoding, locate):
    text = 'a: 1\n---\né: {a:}\n---\n[b:, "it\\\'s"]\n'
    documents = decode_yaml_documents(text.encode(encoding), locate=locate)
    want = [(1, {"a": 1}), (3, {"é": {"a:": None}}), (5, ["b:", "it's"])]
    assert [(each.line, each.value) for each in documents] == want


def test_a_file_that_opa_reads_otherwise_is_refused():
    with pytest.raises(DecodeError, match="a comma follows a tag"):
        decode_yaml(b"x: [!a,b c]")
