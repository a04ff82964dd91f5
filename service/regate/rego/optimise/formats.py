"""Turns `sprintf` of a plain format and an array literal into one Python f-string."""

from collections import Counter

from regate.rego import ir


def inline_formats(bodies: list[list[ir.Step]], readers: Counter[ir.Operand]) -> None:
    for body in bodies:
        for position in reversed(range(1, len(body))):
            call = body[position]
            if type(call) is ir.Apply and call.builtin.name == "sprintf":
                array = body[position - 1]
                if type(array) is ir.Build and readers[array.target] == 1:
                    body[position - 1 : position + 1] = _formatted(array, call)


def _formatted(array: ir.Build, call: ir.Apply) -> list[ir.Step]:
    from regate.rego.builtins.sprintf import plain_format

    match call.args:
        case ir.Const(value=str(template)), array.target if array.kind is list:
            if (plain := plain_format(template)) and len(plain.verbs) == len(array.items):
                return [ir.Format(call.location, call.target, call.context, array.items, *plain)]
    return [array, call]
