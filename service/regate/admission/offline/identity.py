"""What makes two findings the same one, in two runs or under two policies."""

from hashlib import sha256
from typing import NamedTuple, Self

from regate.admission.offline.reviewing import Finding, Reviewed
from regate.rego.values.json_text import json_text


class Identity(NamedTuple):
    """It leaves out the file, the line, the API version and the action, which may all change."""

    constraint_kind: str
    constraint: str
    group: str
    kind: str
    namespace: str
    name: str
    message: str = ""
    details: str = ""  # as JSON, with sorted keys

    @classmethod
    def of(cls, reviewed: Reviewed, finding: Finding) -> Self:
        violation, request = finding.violation, reviewed.request
        subject = (request.kind.group, request.kind.kind, request.namespace, request.name)
        said = (violation.message, json_text(violation.details))
        return cls(violation.kind, violation.constraint, *subject, *said)

    @property
    def check(self) -> Self:
        """The constraint and the object alone."""
        return self._replace(message="", details="")

    def digest(self) -> str:
        """Code scanning stores this, so a change to it reopens every alert."""
        return sha256(json_text(list(self)).encode(errors="replace")).hexdigest()[:32]
