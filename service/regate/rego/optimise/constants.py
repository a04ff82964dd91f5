"""Prepares constant operands ahead of time: patterns, format strings and lists to search."""

from regate.rego import ir
from regate.rego.operations import PREPARERS
from regate.rego.values import make_set


def prepare_constants(step: ir.Apply) -> None:
    name = step.builtin.name
    if name in PREPARERS:
        *given, _ = step.args
        if len(values := [each.value for each in given if type(each) is ir.Const]) == len(given):
            step.prepared = ir.Const(ir.BuiltinLink(name, "prepared", tuple(values)))
    elif name == "internal.member_2":
        match step.args:
            case item, ir.Const(value=list(items)):
                step.args = (item, ir.Const(make_set(items)))
