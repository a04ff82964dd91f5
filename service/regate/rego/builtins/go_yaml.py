"""YAML as OPA's parser reads it, for text that a client may have written.

That parser is a port of an older libyaml, which takes some documents that today's refuses. Such a
document is rewritten to mean the same here, or else it ends the decision.
"""

import re
from contextlib import suppress
from typing import Any
from uuid import uuid4

from regate.rego.errors import unsupported
from regate.rego.values import Value
from regate.rego.values.json_codec import DecodeError, LimitError
from regate.rego.values.yaml_codec import decode_yaml
from regate.rego.values.yaml_scalars import resolve_plain

_BOM = "\ufeff"
_COLON = f"\ue000{uuid4().hex}"  # stands in for a `:` that only OPA takes for ordinary text
_CHARACTERS_TO_REREAD = 1_000_000  # each repair reads the text again
_LINE_START = re.compile("\\A\ufeff?|\r\n|[\r\n\x85\u2028\u2029]")
_TAG_AND_COMMA = re.compile(r"![^\s!,]*+,")
_STARTS_EMPTY = re.compile(r"(?:[\s\ufeff]|---|[#%].*|[!&]\S*)*+(?:\[\s*[]?]|\{\s*[}?])")
_COLLECTION = re.compile(r"(?:[&!][^\s:]* +)*+(?:[\[{]|- )")
_NOT_JSON = re.compile("is not a JSON number|invalid map key")


def decode_yaml_as_go(text: str) -> Value:
    if text.find(_BOM, 1) > 0:  # what OPA makes of it depends on where its buffer ends
        raise unsupported("YAML that OPA may read otherwise: a byte-order mark is not at the start")
    for _ in range(2 + _CHARACTERS_TO_REREAD // (len(text) + 1)):
        try:
            value = decode_yaml(text)
        except DecodeError as error:
            if repaired := _repaired(text, error):
                text = repaired
                continue
            if _opa_may_read(text, error) or _has_comma_after_tag(text):
                raise unsupported(f"YAML that OPA may read otherwise: {error}") from None
            raise
        if _has_comma_after_tag(text):
            raise unsupported("YAML that OPA reads otherwise: a comma follows a tag")
        return _restored(value) if _COLON in text else value
    raise LimitError("too many places such as `[a:]` and `\\'`")


def _repaired(text: str, error: DecodeError) -> str | None:
    at = _offset(text, error)
    if "found unexpected ':'" in error.message:  # `[a:]` is `["a:"]`
        return text[:at] + _COLON + text[at + 1 :]
    if "unknown escape" in error.message and text.startswith("\\'", at):
        return text[:at] + text[at + 1 :]
    return None


def _restored(value: Value) -> Value:
    if type(value) is dict:
        return {_restored(key): _restored(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(_restored, value))
    return value.replace(_COLON, ":") if type(value) is str else value


def _opa_may_read(text: str, error: DecodeError) -> bool:
    if _STARTS_EMPTY.match(text):  # it stops there, even in `{}: a`
        return True
    at = _offset(text, error)
    if "a tag" in error.message:  # its tags may hold these
        return text.startswith((",", "[", "]"), at)
    if _NOT_JSON.search(error.message) and not _COLLECTION.match(text, at):
        return _may_repeat_a_key(text)  # which would replace a `.nan`, or a mapping with a null key
    return False


def _may_repeat_a_key(text: str) -> bool:
    tokens = _tokens(text)
    scalars = [token.value for token in tokens if type(token).__name__ == "ScalarToken"]
    is_disguised = any(type(token).__name__ in ("AliasToken", "TagToken") for token in tokens)
    return is_disguised or len(set(map(resolve_plain, scalars))) < len(scalars)


def _has_comma_after_tag(text: str) -> bool:
    """To OPA the comma is part of the tag, so `[!a,b]` has one item."""
    if not _TAG_AND_COMMA.search(text):
        return False
    ends = (token.end_mark.index for token in _tokens(text) if type(token).__name__ == "TagToken")
    return any(text.startswith(",", end + text.startswith(_BOM)) for end in ends)


def _tokens(text: str) -> list[Any]:
    """As far as the text can be read."""
    import yaml

    tokens: list[Any] = []
    with suppress(yaml.YAMLError, UnicodeError):
        tokens.extend(yaml.scan(text, yaml.CBaseLoader))
    return tokens


def _offset(text: str, error: DecodeError) -> int:
    starts = [found.end() for found in _LINE_START.finditer(text)]
    if error.line is None or error.column is None or error.line > len(starts):
        return len(text)
    return starts[error.line - 1] + error.column - 1
