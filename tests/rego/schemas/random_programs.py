"""Random schemas, each with a rule that reads near the paths that the schema has."""

import json

KEYS = ("a", "b", "c")
SCALARS = ("string", "number", "integer", "boolean", "null")
USES = (
    "{0}",
    "not {0}",
    '{0} == "s"',
    "{0} == 1",
    '{0} == {{"a": "s"}}',
    '{0} == ["s", 1]',
    "{0} == {1}",
    "upper({0})",
    "count({0}) > 0",
    "sum({0})",
    "x := {0}; x.a",
    "some x in {0}; x.b",
    'some k, _ in {0}; k == "a"',
    "[x, _] := {0}; abs(x)",
    '{{"a": x}} := {0}; abs(x)',
    "xs := [x | x := {0}]; xs[_].c",
    "every x in {0} {{ x.a; {1} }}",
    "print({0})",
    '$"{{{0}}}"',
    "true with input as {0}",
    'object.get({0}, "z", 1)',
)


def schema(random, depth, *, may_refer=True):
    def inner():
        return schema(random, depth - 1)

    def record():
        keys = random.sample(KEYS, random.randint(1, 3))
        typed = random.choice([{"type": "object"}] * 6 + [{}, {"type": ["object", "null"]}])
        return typed | {"properties": {key: inner() for key in keys}}

    def scalar():
        return {"type": random.choice(SCALARS)}

    forms = [scalar, scalar, dict, lambda: {"type": random.sample([*SCALARS, "array"], 2)}]
    if may_refer:
        forms += [lambda: {"$ref": f"#/definitions/{random.choice('xy')}"}] * 2
    if depth:
        forms += [record] * 8 + [
            lambda: {"type": "array", "items": inner()},
            lambda: {"items": [inner(), inner()]},
            lambda: {"type": "object", "additionalProperties": inner()},
            lambda: {"anyOf": [record(), schema(random, depth - 1, may_refer=may_refer)]},
            lambda: record() | {"anyOf": [record()]},
            lambda: {"allOf": [record(), record()]},
            lambda: record() | {"allOf": [record()]},
            lambda: {"oneOf": [record(), scalar()]},
        ]
    return random.choice(forms)()


def program(random):
    definitions = {name: schema(random, 2, may_refer=False) for name in "xy"}
    place = random.choice(["input"] * 4 + ["input.a", "data.d", "data.d.a"])
    entries = [(place, schema(random, 3) | {"definitions": definitions})]
    if random.random() < 0.3:
        below = f"{place}.{random.choice(['a', 'z', 'a.b', 'z.a'])}"
        entries.append((below, schema(random, 1) | {"definitions": definitions}))

    def ref():
        steps = (".a", ".a", ".a", ".b", ".c", ".z", "[_]", "[0]", "[2]")
        return place + "".join(random.choices(steps, k=random.choice([0, 1, 1, 1, 2, 2, 3])))

    lines = ["# METADATA", "# schemas:", *(f"# - {at}: {json.dumps(s)}" for at, s in entries)]
    if random.random() < 0.15:
        return "\n".join(
            [*lines, f"v := {ref()}", f"r if {{ {random.choice(USES).format('v', 1)} }}"]
        )
    return "\n".join([*lines, f"r if {{ {random.choice(USES).format(ref(), ref())} }}"])
