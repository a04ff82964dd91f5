"""The secrets of one record: their placeholders, and how to find their echoes in other text."""

import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from regate.rego.values import quote
from regate.telemetry.log.records import placeholder

Keys: TypeAlias = tuple[str | int, ...]

_SCHEMES = frozenset(
    {"aws4-hmac-sha256", "apikey", "basic", "bearer", "digest", "dpop", "negotiate", "token"}
)
_SIGNED_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]*\.[\w-]{40,}", re.ASCII)
# Clients choose their cookies. Were a short one masked wherever it occurs, a client could blank
# its own name out of a result.
_SHORTEST_WHOLE, _SHORTEST_PART = 8, 16
# Each is searched for in every string, so a request must not be able to bring any number.
_MOST_SEARCHED = 512


class Secrets:
    def __init__(self) -> None:
        self._numbers: dict[str, str] = {}
        self._masked: dict[str, str] = {}  # credentials, and the headers that held them
        self._long: list[str] = []  # those of them that are searched for, longest first
        self._data: set[str] = set()  # from Secrets, in each form that a message might quote
        self.tokens: list[str] = []  # signed, and so beyond guessing

    def __bool__(self) -> bool:
        return bool(self._numbers)

    @property
    def are_guessable(self) -> bool:
        return len(self._numbers) > len(self.tokens)

    def mask_credential(self, text: str) -> str:
        if not text:
            return text
        if text not in self._numbers and _SIGNED_TOKEN.fullmatch(text):
            self.tokens.append(text)
        return self.note(text, self._placeholder(text))

    def mask_authorization(self, header: str) -> str:
        """The scheme and the spaces stay, so that a policy splits it as it did."""
        words = header.split(" ")
        kept = 1 if len(words) > 1 and words[0].lower() in _SCHEMES else 0
        masked = " ".join([*words[:kept], *map(self.mask_credential, words[kept:])])
        if kept and words[0].lower() == "basic" and (login := _decoded(words[-1])):
            self.mask_credential(login)
            self.mask_credential(login.partition(":")[2])
        return self.note(header, masked)

    def mask_cookies(self, header: str) -> str:
        return self.note(header, ";".join(map(self._mask_cookie, header.split(";"))))

    def mask_data(self, value: Any) -> str:
        """For a value of a Secret, in base64 or not."""
        text = value if type(value) is str else str(value)
        for form in (text, _decoded(text)):
            self._data.update(each for each in (form.strip(), quote(form)[1:-1]) if each)
        return self._placeholder(text)

    def note(self, text: str, masked: str) -> str:
        """Have a text that holds a credential masked in the same way where it recurs."""
        if text not in self._masked:
            self._masked[text] = masked
            if len(text) >= _SHORTEST_PART:
                self._long.append(text)
        return masked

    def without_tokens(self, text: str) -> str:
        for token in self.tokens[:_MOST_SEARCHED]:
            text = text.replace(token, self._numbers[token])
        return text

    def without_data(self, text: str, shortest: int = 1) -> str:
        """All of the text goes: the words around a short secret would give it away."""
        if len(self._data) > _MOST_SEARCHED or any(
            each in text for each in self._data if len(each) >= shortest
        ):
            return self._placeholder(text)
        return text

    def without_any(self, text: str) -> str:
        if self._data and (masked := self.without_data(text)) is not text:
            return masked
        if len(text) < _SHORTEST_WHOLE:
            return text
        if text in self._masked:
            return self._masked[text]
        if len(self._long) > _MOST_SEARCHED:
            return self._placeholder(text)
        self._long.sort(key=len, reverse=True)
        for secret in self._long:
            text = text.replace(secret, self._masked[secret])
        return text

    def as_replayed(self, text: str) -> str:
        """What an operand will be when the policy is given the masked input."""
        return self._masked.get(text) or self.without_any(text)

    def _mask_cookie(self, cookie: str) -> str:
        name, has_name, value = cookie.partition("=")
        return f"{name}={self.mask_credential(value)}" if has_name else self.mask_credential(name)

    def _placeholder(self, secret: str) -> str:
        return self._numbers.setdefault(secret, placeholder(len(self._numbers) + 1))


def rewrite_strings(value: Any, change: Callable[[str], str], at: Keys, changed: list[Keys]) -> Any:
    """A copy with every string and key changed. The places that differ are added to `changed`."""
    kind = type(value)
    if kind is str:
        if (text := change(value)) != value:
            changed.append(at)
        return text
    if kind is list:
        return [rewrite_strings(item, change, (*at, n), changed) for n, item in enumerate(value)]
    if kind is dict:
        entries = {}
        for key, item in value.items():
            # A short key is a field's name, even if it happens to hold a very short secret.
            if len(key) >= _SHORTEST_WHOLE:
                key = rewrite_strings(key, change, at, changed)
            entries[key] = rewrite_strings(item, change, (*at, key), changed)
        return entries
    return value


def _decoded(text: str) -> str:
    with suppress(ValueError):
        return b64decode(text).decode()
    return ""
