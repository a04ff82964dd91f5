"""What a request for a filter asks besides its path and input, and how a decision log holds it."""

from collections.abc import Mapping
from typing import Any, Self

from msgspec import Struct, structs

from regate.filters.encoding import encode_filter
from regate.filters.filter import Filter
from regate.filters.targets import MULTITARGET, TARGETS, mappings_for, result_for, results_for
from regate.rego.values import UNDEFINED

RECORD_TYPE = "open-policy-agent/compile"  # `custom.type` in OPA's decision log
OPTIONS = frozenset({"maskrule", "targetsqltablemappings", "targetdialects"})

_MOST_UNKNOWNS = 100


class FilterQuery(Struct, frozen=True):
    unknowns: tuple[str, ...] = ()  # if empty, the rule's annotations give them
    mask_rule: str = ""  # likewise
    # Only over REST:
    target: str = ""
    dialects: tuple[str, ...] = ()  # for the multitarget
    mappings: Mapping[str, Any] = {}
    # What was used in the end, once that is known.
    applied: tuple[tuple[str, ...], str] | None = None

    @classmethod
    def of(cls, unknowns: Any, options: Any, target: str = "") -> Self:
        """From the fields of OPA's request. Raises `ValueError`, which names the field."""
        if type(options := {} if options is None else options) is not dict:
            raise ValueError("options must be an object")
        given = {name.lower(): value for name, value in options.items() if value is not None}
        mask_rule, mappings = given.get("maskrule", ""), given.get("targetsqltablemappings", {})
        if type(mask_rule) is not str:
            raise ValueError("options.maskRule must be a string")
        if type(mappings) is not dict:
            raise ValueError("options.targetSQLTableMappings must be an object")
        dialects = _strings(given.get("targetdialects"), "options.targetDialects")
        for each in dialects if target == MULTITARGET else filter(None, [target]):
            if each not in TARGETS:
                raise ValueError(f"unknown target {each!r}: use {', '.join(TARGETS)}")
            try:
                mappings_for(mappings, each)
            except ValueError as error:
                raise ValueError(f"options.targetSQLTableMappings: {error}") from None
        return cls(_strings(unknowns, "unknowns"), mask_rule, target, dialects, mappings)

    @classmethod
    def from_record(cls, custom: Mapping[str, Any]) -> Self:
        """Raises `ValueError`."""
        target = custom.get("target", "")
        return cls.of(custom.get("unknowns"), custom.get("options"), str(target))

    def result(self, allowed: Filter) -> Any:
        """Plain JSON. As in OPA, it is undefined if no row is allowed, but for the multitarget."""
        if self.target == MULTITARGET:
            return results_for(allowed, self.dialects, self.mappings)
        if self.target:
            return result_for(allowed, self.target, self.mappings)
        return UNDEFINED if allowed.allows_nothing else encode_filter(allowed, locations=False)

    def as_applied(self, allowed: Filter) -> Self:
        return structs.replace(self, applied=(allowed.unknowns, allowed.mask_rule))

    def as_record(self) -> dict[str, Any]:
        """A record's `custom`, as OPA writes it, with the target besides."""
        unknowns, mask_rule = self.applied or (self.unknowns, self.mask_rule)
        options = {
            "targetSQLTableMappings": self.mappings,
            "targetDialects": list(self.dialects),
            "maskRule": self.mask_rule,
        }
        return {
            "type": RECORD_TYPE,
            "unknowns": list(unknowns),
            "mask_rule": mask_rule,
            "options": {name: value for name, value in options.items() if value},
            "target": self.target,
        }


def _strings(value: Any, name: str) -> tuple[str, ...]:
    if value is None:
        return ()
    if type(value) is not list or any(type(each) is not str for each in value):
        raise ValueError(f"{name} must be a list of strings")
    if len(value) > _MOST_UNKNOWNS:
        raise ValueError(f"{name} has at most {_MOST_UNKNOWNS} items")
    return tuple(dict.fromkeys(value))
