"""Values as Rego text, the form that `print`, `sprintf` and template strings use."""

from regate.compat.limits import FEW_ITEMS, paced
from regate.compat.numbers import number_text
from regate.compat.strings import quote
from regate.rego.values.model import Array, Value, sorted_items, sorted_members, type_name

_BETWEEN_STRINGS = '", "'


def rego_text(value: Value) -> str:
    kind = type(value)
    if kind is list:
        return f"[{_listed(value)}]"
    if kind is str:
        return quote(value)
    if kind is dict:
        entries = []
        for key, item in sorted_items(value):
            name = quote(key) if type(key) is str else rego_text(key)
            entries.append(f"{name}: {quote(item) if type(item) is str else rego_text(item)}")
        return f"{{{', '.join(entries)}}}"
    if kind is frozenset:
        return f"{{{_listed(sorted_members(value))}}}" if value else "set()"
    if kind is bool:
        return "true" if value else "false"
    return "null" if type_name(value) == "null" else number_text(value)


def _listed(items: Array) -> str:
    if len(items) > FEW_ITEMS:
        return ", ".join(map(rego_text, paced(items)))
    for item in items:
        if type(item) is not str:
            return ", ".join(map(rego_text, items))
    letters = "".join(items)  # most often these are names, which need no escapes
    if items and letters.isprintable() and '"' not in letters and "\\" not in letters:
        return f'"{_BETWEEN_STRINGS.join(items)}"'
    return ", ".join(map(quote, items))
