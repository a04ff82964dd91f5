"""How OPA's YAML parser, which is a port of an older libyaml, differs from today's libyaml.

Some documents that only OPA takes can be rewritten to mean the same to libyaml. The others are
recognised, so that they are not taken for invalid.
"""

from contextlib import suppress
from typing import Any
from uuid import uuid4

from regate.compat.limits import check_time
from regate.compat.patterns import lazy_pattern
from regate.rego.values.json_codec import DecodeError
from regate.rego.values.yaml_scalars import resolve_plain

# Takes the place of a `:` that only OPA takes for ordinary text. No document holds it by chance.
TEXT_COLON = f"\ue000{uuid4().hex}"

_BOM = "\ufeff"
_TAG_AND_COMMA = lazy_pattern(r"![^\s!,]*+,")
_STARTS_EMPTY = lazy_pattern(r"(?:[\s\ufeff]|---|[#%].*|[!&]\S*)*+(?:\[\s*[]?]|\{\s*[}?])")
_COLLECTION = lazy_pattern(r"(?:[&!][^\s:]* +)*+(?:[\[{]|- )")
_NOT_JSON = lazy_pattern("is not a JSON number|invalid map key")


class YamlError(DecodeError):
    """A fault at a place in the text."""

    offset = 0  # in characters, not counting a byte-order mark


def repaired(text: str, error: YamlError) -> str | None:
    """The text with the place of the error rewritten, if OPA can read that place."""
    at = error.offset + text.startswith(_BOM)
    if "found unexpected ':'" in error.message:  # `[a:]` is `["a:"]`
        return text[:at] + TEXT_COLON + text[at + 1 :]
    if "unknown escape" in error.message and text.startswith("\\'", at):
        return text[:at] + text[at + 1 :]
    return None


def opa_may_read(text: str, error: YamlError) -> bool:
    """Whether OPA might have a value for a text that libyaml refused with this error."""
    if _STARTS_EMPTY.match(text):  # OPA stops after the empty collection, even in `{}: a`
        return True
    at = error.offset + text.startswith(_BOM)
    if "a tag" in error.message:  # OPA's tags may hold these
        return text.startswith((",", "[", "]"), at)
    if _NOT_JSON.search(error.message) and not _COLLECTION.match(text, at):
        return _may_repeat_a_key(text)  # a later value could replace the `.nan` or the null key
    return False


def _may_repeat_a_key(text: str) -> bool:
    tokens = _tokens(text)
    scalars = [token.value for token in tokens if type(token).__name__ == "ScalarToken"]
    is_disguised = any(type(token).__name__ in ("AliasToken", "TagToken") for token in tokens)
    return is_disguised or len(set(map(resolve_plain, scalars))) < len(scalars)


def has_comma_after_tag(text: str) -> bool:
    """To OPA the comma is part of the tag, so `[!a,b]` has one item."""
    if not _TAG_AND_COMMA.search(text):
        return False
    ends = (token.end_mark.index for token in _tokens(text) if type(token).__name__ == "TagToken")
    return any(text.startswith(",", end + text.startswith(_BOM)) for end in ends)


def _tokens(text: str) -> list[Any]:
    """The tokens before the first fault in the text."""
    import yaml

    tokens: list[Any] = []
    with suppress(yaml.YAMLError, UnicodeError):
        for token in yaml.scan(text, yaml.CBaseLoader):
            check_time()
            tokens.append(token)
    return tokens
