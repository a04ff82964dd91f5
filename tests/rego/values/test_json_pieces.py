"""A large text is decoded in pieces, and must mean exactly what it does whole."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regate.rego.values import json_codec, json_pieces
from regate.rego.values.json_codec import DecodeError, LimitError, decode_json

TEXTS = st.text('[]{}",:\\ aé', max_size=6)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(TEXTS, inner, max_size=6),
    max_leaves=40,
)


def outcome(decode):
    try:
        return json.dumps(decode())
    except ValueError:
        return "refused"


@settings(max_examples=400, deadline=None, derandomize=True)
@given(DOCUMENTS, st.sampled_from([None, 1]), st.integers(2, 40), st.integers(1, 6), st.data())
def test_pieces_agree_with_the_whole_even_when_it_is_damaged(value, indent, size, depth, data):
    text = json.dumps(value, indent=indent).encode()
    at = data.draw(st.integers(0, len(text)))
    damage = data.draw(st.sampled_from([b"", b",", b"]", b"}", b'"', b":", b"[", b" 1", b"\\"]))
    whole = json_codec._decode_whole
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_pieces, "PIECE_BYTES", size)
        for each in (text, text[:at] + damage + text[at:], text[:at] + damage + text[at + 1 :]):
            pieces = outcome(lambda each=each: json_pieces.decode_in_pieces(each, whole, depth))
            assert pieces == outcome(lambda each=each: whole(each, depth))


def test_the_last_of_a_repeated_key_wins_across_pieces():
    filler = ",".join(f'"k{n}": {n}' for n in range(60_000))
    assert decode_json(f'{{"admin": true, {filler}, "admin": false}}')["admin"] is False


def test_a_fault_in_a_large_text_is_placed():
    with pytest.raises(DecodeError, match="line 300002"):
        decode_json("[\n" + "1,\n" * 300_000 + "?]")


def test_a_large_text_is_held_to_the_depth():
    text = "[" + "1," * 300_000 + "[" * 5 + "]" * 6
    assert len(decode_json(text, max_depth=6)) == 300_001
    with pytest.raises(LimitError):
        decode_json(text, max_depth=5)
