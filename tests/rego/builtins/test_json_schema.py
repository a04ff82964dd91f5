import json
import random
import socket

import pytest

from regate.rego.errors import RegoError
from tests.support.judged_calls import call, new_decision, opa_outcomes, regate_outcome

DRAFT = "http://json-schema.org/draft-0{}/schema#"
SCALARS = [None, True, False, 0, 1, 1.0, 2, 2.5, -1, 1000000, "", "a", "ab", "é<", "string"]
NAMES = ["a", "b", "ab"]
TYPES = ["array", "boolean", "integer", "number", "null", "object", "string"]

FORMATTED = {
    "date": ["2032-02-29", "2031-02-29", "0000-01-01", "2031-4-05", "2031-04-05\n"],
    "time": ["6:07:08", "06:07:08.5+01:00", "24:00:00", "06:07:60Z", "06:07"],
    "date-time": ["2031-04-05T06:07:08Z", "2031-04-05t06:07:08z", "2031-04-05", "2031-04-05T06"],
    "hostname": ["a-b.example", "-a.example", "a..b", "a" * 64, "é"],
    "email": ["a.b@example.org", "Ada <a@b>", '"a b"@c', "a..b@c", "a", "a@", "a@b (c)", "é@é"],
    "ipv4": ["192.0.2.1", "192.0.2.01", "::1", "::ffff:192.0.2.1"],
    "ipv6": ["::1", "fe80::1%eth0", "192.0.2.1"],
    "uri": ["https://a.example/b?c#d", "/a", "urn:a", "http://a b", "a:\\b", "http://a/%zz"],
    "uri-reference": ["/a", "", ":a", "a b"],
    "uri-template": ["/a/{b}", "/a/{b", "/a}"],
    "uuid": ["0A1B2C3D-0000-4000-8000-00000000000f", "0a1b"],
    "regex": ["^a$", "(?=a)", ""],
    "json-pointer": ["", "/a~0/b", "a", "/~2"],
    "relative-json-pointer": ["0#", "1/a", "01", "/a"],
    "unknown": ["a"],
}
REFERRING = [
    {"definitions": {"n": {"type": "integer"}}, "properties": {"a": {"$ref": "#/definitions/n"}}},
    {"$defs": {"a/b c": False}, "properties": {"a": {"$ref": "#/$defs/a~1b%20c", "type": "null"}}},
    {"additionalProperties": {"$ref": "#"}, "type": "object"},
    {"definitions": {"n": {"$id": "#n", "type": "null"}}, "properties": {"a": {"$ref": "#n"}}},
    {
        "$id": "https://schemas.invalid/root.json",
        "definitions": {"n": {"$id": "n.json", "type": "null"}},
        "properties": {"a": {"$ref": "n.json"}},
    },
    {"properties": {"a": {"$ref": DRAFT.format(7)}}},
    {"properties": {"a": {"$ref": DRAFT.format(4)}}},
    {"$ref": "#/no"},
    {"$ref": "#/a/1", "a": [{}]},
    {"$ref": "#/a", "a": 1},
    {"$ref": "other.json"},
    {"definitions": {"a": {"id": "#x"}, "b": {"id": "#x"}}},
    {"$schema": 1},
]


def random_document(rng, depth=2):
    luck = rng.random() if depth else 1
    if luck < 0.35:
        return {name: random_document(rng, depth - 1) for name in some(rng, NAMES)}
    if luck < 0.6:
        return [random_document(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(SCALARS)


def some(rng, choices):
    return rng.sample(choices, rng.randint(1, 3))


def random_schema(rng, depth, faults):
    """A schema, with at most as many misused keywords as there are `faults` left to take."""

    def inner():
        return random_schema(rng, depth - 1, faults) if rng.random() < 0.9 else rng.random() < 0.5

    makers = {
        "type": lambda: rng.choice([rng.choice(TYPES), some(rng, TYPES)]),
        "required": lambda: some(rng, NAMES),
        "enum": lambda: some(rng, [None, True, 1.0, 2.5, "é<", [1], {"a": 1}]),
        "const": lambda: random_document(rng, 1),
        "pattern": lambda: rng.choice(["^a", "b$", r"\pL{2}"]),
        "uniqueItems": lambda: True,
        "minLength maxItems minProperties": lambda: rng.randrange(3),
        "maxLength minItems maxProperties": lambda: rng.choice([2, 3]),
        "minimum maximum multipleOf": lambda: rng.choice([1, 2.0, 0.5, 1000000]),
        "exclusiveMinimum exclusiveMaximum": lambda: rng.choice([1, 2.5]),
    }
    nested = {
        "anyOf oneOf allOf items": lambda: [inner() for _ in range(rng.randint(1, 3))],
        "anyOf oneOf": lambda: [inner(), inner()],
        "not if then else contains propertyNames": inner,
        "items additionalItems additionalProperties": inner,
        "properties": lambda: {name: inner() for name in some(rng, NAMES)},
        "patternProperties": lambda: {rng.choice(["^a", "b"]): inner()},
        "dependencies": lambda: {rng.choice(NAMES): rng.choice([inner(), some(rng, NAMES)])},
    }
    schema = {}
    for _ in range(rng.randint(1, 4)):
        table = nested if depth and rng.random() < 0.5 else makers
        keywords = rng.choice(list(table))
        misused = faults and rng.random() < 0.3 and faults.pop()
        value = random_document(rng, 0) if misused else table[keywords]()
        schema[rng.choice(keywords.split())] = value
    return schema


def random_calls():
    rng = random.Random(0)
    for _ in range(1500):
        schema = random_schema(rng, 2, [])
        yield "json.match_schema", json.dumps(random_document(rng)), schema
    for _ in range(800):
        yield "json.verify_schema", random_schema(rng, 1, [True])
    for draft in (4, 6, 7) * 100:
        schema = random_schema(rng, 1, []) | {"$schema": DRAFT.format(draft)}
        yield "json.match_schema", json.dumps(random_document(rng)), schema


def written_calls():
    for name, texts in FORMATTED.items():
        yield from (("json.match_schema", json.dumps(text), {"format": name}) for text in texts)
    for schema in REFERRING:
        yield "json.verify_schema", schema
        yield "json.match_schema", {"a": {"type": 5}}, schema
    for draft in (3, 4, 7):
        schema = {"$schema": DRAFT.format(draft), "minimum": 1, "exclusiveMinimum": True}
        yield "json.verify_schema", schema
        yield "json.match_schema", "1", schema
    for operand in ("true", "{", "[]", [], 1, None, {"a": frozenset({1})}, {1: 2}, {"enum": []}):
        yield "json.verify_schema", operand
        yield "json.match_schema", operand, {"additionalProperties": {"type": "array"}}
        yield "json.match_schema", {}, operand


def unordered(result):
    """OPA reports the errors of an object's properties in a random order."""
    if result[0] == "value" and isinstance(errors := result[1][1], list):
        return [result[1][0], sorted(sorted(error.items()) for error in errors)]
    return result


@pytest.mark.parametrize("make_calls", [written_calls, random_calls])
def test_agrees_with_opa(make_calls):
    calls = list(make_calls())
    pairs = zip(calls, map(unordered, opa_outcomes(calls)), strict=True)
    assert [pair for pair in pairs if unordered(regate_outcome(*pair[0])) != pair[1]] == []


def test_a_reference_is_never_fetched(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        remote = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        for uri in (remote, (tmp_path / "schema.json").as_uri()):
            for name, *document in (["json.verify_schema"], ["json.match_schema", {}]):
                with pytest.raises(RegoError, match="is not fetched"):
                    call(name, *document, {"$ref": uri})
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_endless_schema_fails_the_decision():
    with pytest.raises(RegoError, match="nested too deeply"):
        call("json.match_schema", {}, {"allOf": [{"$ref": "#"}]})


def test_an_exponential_schema_meets_the_deadline():
    steps = {str(n): {"allOf": [{"$ref": f"#/definitions/{n + 1}"}] * 2} for n in range(40)}
    schema = {"definitions": steps | {"40": {}}, "$ref": "#/definitions/0"}
    with pytest.raises(RegoError, match="time limit"):
        call("json.match_schema", {}, schema, context=new_decision(timeout=0.05))
