"""The parts of an image reference, as `AssignImage` divides it."""

import re
from typing import NamedTuple, Self

_DOMAIN = re.compile(r"[-\w.]+(:\d+)?", re.ASCII)
_PATH = re.compile(r"[-a-z0-9_.]+(/[-a-z0-9_.]+)*")
_TAG = re.compile(r"(:\w[-\w.]{0,127})?(@[A-Za-z][-\w+.]*:[0-9A-Fa-f]{32,})?", re.ASCII)


class Image(NamedTuple):
    domain: str
    path: str
    tag: str  # with its `:` or `@`

    @classmethod
    def parse(cls, reference: str) -> Self:
        domain, slash, rest = reference.partition("/")
        if not (slash and _is_domain(domain)):
            domain, rest = "", reference
        path = re.split("[:@]", rest, maxsplit=1)[0]
        return cls(domain, path, rest[len(path) :])

    def over(self, reference: str) -> str:
        """The reference with the parts that this one has."""
        old = self.parse(reference)
        domain = self.domain or old.domain
        return f"{domain}{'/' if domain else ''}{self.path or old.path}{self.tag or old.tag}"

    def fault(self) -> str | None:
        """Why assigning these parts twice would differ from assigning them once, or be invalid."""
        if not any(self):
            return "set at least one of assignDomain, assignPath and assignTag"
        if self.domain and not (_DOMAIN.fullmatch(self.domain) and _is_domain(self.domain)):
            return "assignDomain must be a registry's host, such as registry.example.com:5000"
        if self.path and not _PATH.fullmatch(self.path):
            return "assignPath must be a repository's path, such as team/app"
        if not self.domain and self.parse(self.path).domain:
            return "assignPath starts with what would be read as a domain: set assignDomain too"
        if not _TAG.fullmatch(self.tag):
            return "assignTag must be a tag after `:`, or a digest after `@`"
        return None


def _is_domain(text: str) -> bool:
    return "." in text or ":" in text or text == "localhost"
