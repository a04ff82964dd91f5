"""Random input and data. Values come from small pools, so that comparisons often hold.

Numbers that arithmetic can reach are small multiples of a half. OPA rounds past 64 bits where
Regate is exact, so large numbers appear only among the values of kind `any`.
"""

from regate.rego.values import parse_number

NUMBERS = ("0", "1", "1", "2", "2", "3", "-1", "1.0", "2.5", "0.5")
STRINGS = ("a", "a", "a", "b", "b", "b", "ab", "a/b", "b/a/c", "", "A", "1", "é")
LARGE_NUMBERS = ("9007199254740992", "9007199254740993", "18446744073709551617", "1e3", "1000")
LOOK_ALIKES = (True, 1, 1.0, "1", False, 0, None, [1], [True], [1.0], {"a": 1}, {"a": True})
KEYS = ("a", "b", "ab", "c")

RECORD = {"id": "num", "kind": "str", "tag": "any", "tags": "strs"}
INPUT = {
    "n": "num",
    "m": "num",
    "s": "str",
    "t": "str",
    "b": "bool",
    "v": "any",
    "w": "any",
    "nums": "nums",
    "strs": "strs",
    "vals": "array",
    "obj": "object",
    "rec": "record",
    "recs": "records",
}
DATABASE = {
    "n": "num",
    "s": "str",
    "v": "any",
    "strs": "strs",
    "vals": "array",
    "obj": "object",
    "recs": "records",
    "users": "table",
}
# For each kind of collection, the kinds of its keys and of its elements.
CONTENTS = {
    "nums": ("num", "num"),
    "strs": ("num", "str"),
    "array": ("num", "any"),
    "records": ("num", "record"),
    "set": ("any", "any"),
    "object": ("any", "any"),
    "table": ("str", "record"),
}


def document(rng, fields, faults=0.025):
    """An object with the given fields, of which a few are missing or have another type."""
    result = {}
    for name, kind in fields.items():
        luck = rng.random()
        if luck > faults:
            result[name] = value(rng, kind) if luck > 2 * faults else rng.choice(LOOK_ALIKES)
    return result


def value(rng, kind):
    match kind:
        case "num":
            return parse_number(rng.choice(NUMBERS))
        case "str":
            return rng.choice(STRINGS)
        case "bool":
            return rng.random() < 0.7
        case "record":
            return document(rng, RECORD)
        case "any":
            luck = rng.random()
            if luck < 0.06:
                return parse_number(rng.choice(LARGE_NUMBERS))
            if luck < 0.6:
                return rng.choice(LOOK_ALIKES)
            return value(rng, rng.choice(("num", "num", "str", "str", "strs", "nums")))
    size = rng.choice((0, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4))
    items = [value(rng, CONTENTS[kind][1]) for _ in range(size)]
    if kind in ("object", "table"):
        return dict(zip(rng.sample(KEYS, size), items, strict=True))
    return items


def smaller_values(given):
    """Each way of leaving one part out of a JSON value."""
    if isinstance(given, dict):
        yield from ({k: v for k, v in given.items() if k != key} for key in given)
        for key, item in given.items():
            yield from (given | {key: smaller} for smaller in smaller_values(item))
    elif isinstance(given, list):
        yield from (given[:index] + given[index + 1 :] for index in range(len(given)))
        for index, item in enumerate(given):
            yield from ([*given[:index], s, *given[index + 1 :]] for s in smaller_values(item))
