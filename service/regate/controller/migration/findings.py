"""The sections of the report."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Findings:
    unjudged: list[str] = field(default_factory=list)  # by Regate, though Gatekeeper judges them
    broken: list[str] = field(default_factory=list)  # objects that would not load
    stricter: list[str] = field(default_factory=list)  # what only Regate would judge
    unmatched: list[str] = field(default_factory=list)  # features that Regate does not have
    unchecked: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    @property
    def could_allow_more(self) -> bool:
        return bool(self.unjudged or self.broken)
