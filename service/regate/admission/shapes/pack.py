"""Asks the shipped packs, whose Rego knows what a shape is."""

from functools import cache
from typing import Any

from regate.admission.model.packs import read_pack, shipped_templates
from regate.admission.model.rules import Toolchain
from regate.admission.model.templates import Template, read_template
from regate.admission.shapes.paths import Steps

KIND = "PodShape"


def ask(expression: str, **input: Any) -> Any:
    """A value from under the package `regate.pod_shape`, or None if it is undefined."""
    return query(KIND, f"data.regate.pod_shape.{expression}", input)


def query(kind: str, expression: str, input: dict[str, Any]) -> Any:
    rules = shipped_pack(kind).rules
    assert rules
    answers = rules.policy.query(f"answer := {expression}", input)
    return answers[0]["answer"] if answers else None


def written_path(steps: Steps) -> str:
    """As registrations and denials have it."""
    return str(ask("registration.path(input.steps)", steps=list(steps)))


@cache
def shipped_pack(kind: str) -> Template:
    template = shipped_templates()[kind]
    tools = Toolchain(engine="native", builtins=(), host=None, lazy=True)
    return read_template(template, tools, read_pack(template))
