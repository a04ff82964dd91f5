"""A value that the log masks in a result must not be shown by another way."""

from collections.abc import Iterator

from regate.rego.values import UNDEFINED, Value
from regate.rego.values.json_codec import encode_json
from regate.replay.masked_values import Keys, value_at
from regate.telemetry.log.records import CALLS, Record, has_placeholder, placeholders_in


def hides_more(record: Record, unmasked: Value = UNDEFINED) -> bool:
    """Whether its result hides anything but a secret that is masked where it came from, too.

    An `unmasked` result, if it was made from a masked record, may hold placeholders already.
    """
    return any(
        not (text and has_placeholder(_text_at(unmasked, keys)))
        for keys, text in _own_secrets(record)
    )


def without_calls(record: Record) -> Record:
    fields = {name: value for name, value in record.fields.items() if name != CALLS}
    return Record(fields | {"erased": [*fields.get("erased", ()), f"/{CALLS}"]})


def _own_secrets(record: Record) -> Iterator[tuple[Keys, list[str]]]:
    """Each place, with the placeholders that are there."""
    if not (places := record.hidden("result")):
        return
    sources = encode_json([record.fields.get(part) for part in ("input", CALLS)]).decode()
    known = set(placeholders_in(sources))
    for keys in places:
        found = placeholders_in(_text_at(record.fields.get("result"), keys))
        if not (found and known.issuperset(found)):
            yield keys, found


def _text_at(value: Value, keys: Keys) -> str:
    return text if type(text := value_at(value, keys)) is str else ""
