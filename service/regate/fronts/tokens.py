"""Bearer tokens, kept in a file: one a line, so that an old and a new one can overlap."""

import re
from collections.abc import Sequence
from hashlib import sha256
from hmac import compare_digest

from regate.fronts.renewal import Renewable

_TOKEN = re.compile(r"[!-~]+")


def token_file(path: str, what: str) -> Renewable[list[str]]:
    """Raises `StartError`."""

    def load(contents: Sequence[bytes]) -> list[str]:
        lines = [line.strip() for line in contents[0].decode("utf-8-sig", "replace").split("\n")]
        for number, line in enumerate(lines, 1):
            if line and not _TOKEN.fullmatch(line):
                raise ValueError(f"{path}:{number}: a token is printable ASCII, with no spaces")
        if not any(lines):
            raise ValueError(f"{path} holds no token")
        return list(filter(None, lines))

    return Renewable(what, [path], load)


class BearerTokens:
    def __init__(self, path: str) -> None:
        self._tokens = token_file(path, "token file")

    def accept(self, authorization: str | None) -> bool:
        """Digests are compared, and all of them, so timing tells neither content nor length."""
        scheme, _, token = (authorization or "").partition(" ")
        offered = _digest(token.strip())
        matches = [compare_digest(offered, _digest(each)) for each in self._tokens.current()]
        return any(matches) and scheme.lower() == "bearer"


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
