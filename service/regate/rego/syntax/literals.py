"""The values of number and string literals. Each function raises `ValueError` with the fault."""

import json
from decimal import Decimal

from regate.compat.patterns import lazy_pattern
from regate.rego.values import Number, parse_number, valid_text

_NUMBER = lazy_pattern(r"-?(?P<whole>[0-9]*)(?P<fraction>\.[0-9]*)?(?P<exponent>[eE][+-]?[0-9]*)?")
# OPA refuses a binary exponent past 100,000.
_MAX_EXPONENT = 30_102
_ESCAPE = lazy_pattern(r"\\(.)")


def number_value(text: str) -> Number:
    if len(text) < 19 and text.isascii() and text.isdigit() and text[0] != "0":
        return int(text)
    parts = _NUMBER.fullmatch(text)
    if parts is None:
        raise ValueError("illegal number format")
    if parts["fraction"] == ".":
        raise ValueError("expected fraction")
    if parts["exponent"] and not parts["exponent"][-1].isdigit():
        raise ValueError("expected exponent")
    if len(parts["whole"]) > 1 and parts["whole"][0] == "0":
        raise ValueError("unexpected number token: expected number without leading zero")
    if not parts["whole"]:
        text = text.replace(".", "0.")  # Rego reads `.5`, and JSON cannot write it
    number = parse_number(text)
    if (decimal := Decimal(text)) and abs(decimal.adjusted()) > _MAX_EXPONENT:
        raise ValueError("number too big")
    return number


def string_value(text: str) -> str:
    """The value of a string in double quotes or backticks."""
    if text[0] == "`" or "\\" not in text:
        return text[1:-1]
    try:
        return valid_text(json.loads(text))
    except json.JSONDecodeError as error:
        escape = "escape" in error.msg
        raise ValueError(f"illegal {'escape sequence' if escape else 'string literal'}") from None


def template_text(text: str, *, raw: bool) -> str:
    """The value of the text between the quotes and expressions of a template string."""
    if raw:
        return text.replace("\\{", "{")
    unescaped = _ESCAPE.sub(lambda escape: "{" if escape[1] == "{" else escape[0], text)
    return string_value(f'"{unescaped}"')
