"""Reads the values of a template's rules."""

from typing import Any, TypeAlias

from regate.admission.model.errors import CheckError
from regate.rego.values.json_text import json_text

Outputs: TypeAlias = dict[str, Any]  # plain JSON, by the name of the rule


def messages_in(outputs: Outputs, rule: str) -> list[tuple[str, Any]]:
    """Each distinct message with its details. A member of any other shape still counts."""
    members = outputs.get(rule) or []
    if type(members) is not list:
        # `violation[x] if { ... }` makes an object. Its author still meant a violation.
        members = list(members) if type(members) is dict else [members]
    messages: list[tuple[str, Any]] = []
    for member in members:
        if type(member) is dict and type(member.get("msg")) is str:
            message = (member["msg"], member.get("details", {}))
            # Members of a set differ, but perhaps only in fields that are dropped here.
            if member.keys() <= {"msg", "details"} or message not in messages:
                messages.append(message)
        else:
            messages.append((member if type(member) is str else json_text(member), {}))
    return messages


def annotations_in(outputs: Outputs) -> dict[str, str]:
    annotations = outputs.get("audit_annotations") or {}
    if type(annotations) is not dict or any(type(v) is not str for v in annotations.values()):
        raise CheckError("`audit_annotations` must be an object of strings")
    return annotations
