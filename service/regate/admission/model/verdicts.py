"""What admission answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from regate.admission.model.requests import Request
from regate.rego.printable import printable_line
from regate.rego.values import Object


@dataclass(slots=True, kw_only=True)
class Violation:
    constraint: str  # its name, or that of a mutator or an ExpansionTemplate that failed
    kind: str  # the constraint's
    action: str  # "deny", "warn" or "dryrun"
    message: str
    details: Any = field(default_factory=dict)
    failure: bool = False  # the check could not be made
    implied_by: str = ""  # the ExpansionTemplate that generated the object at fault
    waived_by: str = ""  # the exception, if the action is "waived"

    def __str__(self) -> str:
        return f"[{self.constraint}] {self.message}"


@dataclass(slots=True, kw_only=True)
class Verdict:
    violations: Sequence[Violation] = ()  # of every action, and failures under `Fail`
    warnings: Sequence[Violation] = ()  # from `warning` rules
    ignored: Sequence[Violation] = ()  # failures under `failurePolicy: Ignore`
    waived: Sequence[Violation] = ()  # by exceptions
    audit_annotations: Mapping[str, str] = field(default_factory=dict)
    patch: Sequence[Object] = ()  # from `mutate`: a JSON Patch
    object: Object | None = None  # from `mutate`: the object with the patch applied
    generated: Mapping[str, Request] | None = None  # from `admit`: by ExpansionTemplate

    @property
    def allowed(self) -> bool:
        return all(violation.action != "deny" for violation in self.violations)

    @property
    def message(self) -> str:
        """Why the request is denied: a line for each violation, under its constraint's name."""
        return "\n".join(str(each) for each in self.violations if each.action == "deny")

    @property
    def warning_texts(self) -> list[str]:
        """All that the user is warned of, each on one line, as the API server requires."""
        warned = (each for each in (*self.violations, *self.warnings) if each.action == "warn")
        return [printable_line(str(each), " ") for each in warned]
