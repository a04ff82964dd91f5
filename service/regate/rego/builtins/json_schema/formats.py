"""The `format` keyword. Each check accepts what OPA's does, which is what Go's library parses."""

import calendar
from collections.abc import Callable

from regate.compat.ip import parse_address
from regate.compat.regex import compile_matcher
from regate.compat.url import Url, parse_url, unescape
from regate.rego.builtins.operands import is_valid_text
from regate.rego.errors import BuiltinError

_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d:[0-5]\d(?:[.,]\d+)?"
_ZONE = r"(?:Z|[+-](?:[01]\d|2[0-4]):(?:[0-5]\d|60))"
_LABEL = r"[[:alnum:]](?:[[:alnum:]-]{0,61}[[:alnum:]])?"
_POINTER = r"(?:/(?:[^/~]|~[01])*)*"
_ATOM = r'[^\x00-\x20\x7f()<>\[\]:;@\\,".]+'
_DOTTED = rf"{_ATOM}(?:\.{_ATOM})*"
_QUOTED = r'"(?:[^"\\\x00-\x08\x0a-\x1f\x7f]|\\[^\x00-\x08\x0a-\x1f\x7f])+"'
_ADDRESS = rf"(?:{_DOTTED}|{_QUOTED})@[ \t]*(?:{_DOTTED}|\[[[:xdigit:].:]+\])"
_NAMED_ADDRESS = rf"(?:{_ATOM}|{_QUOTED}|[. \t])*<{_ADDRESS}>"
_EMAIL = rf"[ \t]*(?:{_ADDRESS}|{_NAMED_ADDRESS})(?:[ \t]*\([^()]*\))*[ \t]*"


def is_regex(pattern: str) -> bool:
    return is_valid_text(compile_matcher, pattern)


def _whole(pattern: str, text: str) -> bool:
    return compile_matcher(f"^(?:{pattern})$")(text)


def _matches(pattern: str) -> Callable[[str], bool]:
    return lambda text: _whole(pattern, text)


def _is_date(text: str, suffix: str = "") -> bool:
    if not _whole(_DATE + suffix, text):
        return False
    year, month, day = map(int, text[:10].split("-"))
    return 1 <= month <= 12 and 1 <= day <= calendar.monthrange(2000 + year % 400, month)[1]


def _is_time(text: str) -> bool:
    return _whole(f"{_CLOCK}{_ZONE}?", text)


def _is_address(text: str, mark: str) -> bool:
    return mark in text and parse_address(text) is not None


def _url(text: str) -> Url | None:
    try:
        return None if "\\" in text else parse_url(text)
    except BuiltinError:
        return None


def _is_uri(text: str) -> bool:
    url = _url(text)
    return url is not None and url.scheme != ""


def _is_uri_reference(text: str) -> bool:
    return _url(text) is not None


def _is_uri_template(text: str) -> bool:
    url = _url(text)
    return url is not None and (path := unescape(url.path)).rfind("{") <= path.rfind("}")


FORMATS: dict[str, Callable[[str], bool]] = {
    "date": _is_date,
    "time": _is_time,
    "date-time": lambda text: _is_time(text) or _is_date(text, f"(?:T{_CLOCK}{_ZONE})?"),
    "hostname": lambda text: len(text) < 256 and _whole(rf"{_LABEL}(?:\.{_LABEL})*", text),
    "email": _matches(_EMAIL),
    "idn-email": _matches(_EMAIL),
    "ipv4": lambda text: _is_address(text, "."),
    "ipv6": lambda text: _is_address(text, ":"),
    "uri": _is_uri,
    "iri": _is_uri,
    "uri-reference": _is_uri_reference,
    "iri-reference": _is_uri_reference,
    "uri-template": _is_uri_template,
    "uuid": _matches(r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"),
    "regex": is_regex,
    "json-pointer": _matches(_POINTER),
    "relative-json-pointer": _matches(rf"(?:0|[1-9]\d*)(?:#|{_POINTER})"),
}
