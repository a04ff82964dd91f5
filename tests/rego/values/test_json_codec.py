import datetime
import enum
from collections import OrderedDict
from decimal import Decimal
from types import MappingProxyType

import pytest

from regate.rego.values import bytes_string, make_set, rego_text, to_key, to_plain
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json, normalise
from tests.support.opa import evaluate_expressions, literal


class Colour(enum.Enum):
    RED = "red"


class Level(enum.IntEnum):
    HIGH = 3


class Name(str):
    __slots__ = ()


@pytest.mark.parametrize(
    "text",
    [
        '[1.50,1e3,1E400,0.1,-0.0,1.00000000000000000001,{"é":null}]',
        "[18446744073709551617,-9223372036854775809]",
        pytest.param("9" * 5000, id="long-integer"),
        pytest.param("[" * 256 + "]" * 256, id="deepest"),
        pytest.param(f'["{"[" * 1000}"]', id="brackets-in-a-string"),
    ],
)
@pytest.mark.parametrize("convert", [str, str.encode])
def test_json_comes_back_as_written(text, convert):
    assert encode_json(to_plain(decode_json(convert(text)))).decode() == text


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ('\ufeff{"a": 1}\r\n', {"a": 1}),
        (b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        ('{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        (r'{"\udc80": ["\ud800", "\ud83d\ude00"]}', {"\ufffd": ["\ufffd", "😀"]}),
    ],
)
def test_untidy_json(text, want):
    assert decode_json(text) == want


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1, column 1"),
        ('{\n"a": }', "line 2, column 6"),
        ("1 2", "extra data"),
        ("[NaN]", "NaN is not a number"),
        ("-Infinity", "Infinity is not a number"),
        ("1e9999999", "number too big"),
        ('\n"é"'.encode("latin-1"), "line 2: the text is not valid UTF-8"),
        pytest.param("[" * 257 + "]" * 257, "more than 256 levels", id="too-deep"),
        pytest.param('{"a":' * 100_000, "more than 256 levels", id="far-too-deep"),
    ],
)
def test_bad_json(text, complaint):
    with pytest.raises(DecodeError, match=complaint):
        decode_json(text)


def test_bytes_that_are_not_utf8_leave_as_replacement_characters():
    assert decode_json(encode_json([bytes_string(b"a\xff\xfe")])) == ["a\ufffd\ufffd"]


def test_keys_leave_as_in_opa():
    keys = [1, "1", 1.5, True, None, [1, "<"], make_set([1, "<"]), {1: make_set([])}]
    value = {to_key(key): index for index, key in enumerate(reversed(keys))}
    assert to_plain(value) == evaluate_expressions([literal(value)])[0].value


@pytest.mark.parametrize(
    ("obj", "want"),
    [
        ((1, (True, None)), "[1, [true, null]]"),
        (OrderedDict(a=MappingProxyType({Name("b"): Name("c")})), '{"a": {"b": "c"}}'),
        ({Colour.RED: [Colour.RED, Level.HIGH]}, '{"red": ["red", 3]}'),
        ([Decimal("1.50"), Decimal(7), 0.5, 1e300], "[1.50, 7, 0.5, 1e+300]"),
        ({(1, 2), "a"}, '{"a", [1, 2]}'),
        (make_set([True, [1]]), "{true, [1]}"),
    ],
)
def test_normalise(obj, want):
    assert rego_text(normalise(obj)) == want


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("obj", "complaint"),
    [
        ({"a": [{"b c": b""}]}, 'type bytes is not JSON, at a[0]["b c"]'),
        ({"a": {"b": float("nan")}}, "nan is not a JSON number, at a.b"),
        ([Decimal("Infinity")], "Infinity is not a JSON number, at [0]"),
        ({"at": datetime.date.min}, "type date is not JSON, at at"),
        ({"ports": {80: "web"}}, "a key of type int is not JSON, at ports"),
        (cycle(), "contains itself"),
    ],
)
def test_normalise_names_what_is_not_json(obj, complaint):
    with pytest.raises(DecodeError) as refusal:
        normalise(obj)
    assert complaint in str(refusal.value)
