"""Kubernetes' regex library, and the string functions in which the library differs from Go's."""

import re
from math import isinf

from regate.admission.cel.registry import function, method
from regate.compat.errors import GoError
from regate.compat.regex import compile_regex

_DECIMAL = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_CONVERTIBLE = {
    "int": r"[-+]?[0-9]+",
    "uint": r"[0-9]+",
    "double": rf"(?i)[-+]?({_DECIMAL}(e[-+]?[0-9]+)?|inf|infinity)|nan",
    "duration": rf"[-+]?(0|({_DECIMAL}(ns|us|ms|s|m|h))+)",
    "timestamp": r"\d{4}-\d\d-\d\dT\d\d(:[0-5]\d){2}(\.\d+)?(Z|[-+]\d\d:\d\d)",
}


@function("@convertible")
def convertible(kind: str, text: str) -> str:
    """The text, if Go would convert it to that type."""
    plain = re.sub("[\u00b5\u03bc]s", "us", text)
    is_valid = compile_regex(f"^(?:{_CONVERTIBLE[kind]})$").matches(plain)
    if not is_valid or (kind == "double" and plain[-1].isdigit() and isinf(float(plain))):
        raise ValueError(f"type conversion error from 'string' to '{kind}'")
    return plain


@method("indexOf")
def first_index(text: str, part: str) -> int:
    return text.find(part)


@method("indexOf")
def first_index_from(text: str, part: str, start: int) -> int:
    return text.find(part, _offset(start)) if part else start


@method("lastIndexOf")
def last_index(text: str, part: str) -> int:
    return text.rfind(part)


@method("lastIndexOf")
def last_index_up_to(text: str, part: str, start: int) -> int:
    if not part:
        return start
    return text.rfind(part, 0, start + len(part)) if _offset(start) < len(text) else -1


def _offset(start: int) -> int:
    if start < 0:
        raise ValueError(f"index out of range: {start}")
    return start


@method("find")
def find(text: str, pattern: str) -> str:
    return "".join(find_some(text, pattern, 1))


@method("findAll")
def find_all(text: str, pattern: str) -> list[str]:
    return find_some(text, pattern, -1)


@method("findAll")
def find_some(text: str, pattern: str, limit: int) -> list[str]:
    try:
        return compile_regex(pattern).find_all(text, limit)
    except GoError as error:
        raise ValueError(str(error)) from None
