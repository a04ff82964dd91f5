"""Turns `sprintf` of a plain format and an array literal into one Python f-string."""

from regate.rego.builtins.sprintf import plain_format
from regate.rego.optimise.plans import all_bodies, count_readers
from regate.rego.planning.steps import Apply, Build, Const, Format, Procedure


def inline_formats(procedure: Procedure) -> None:
    readers = None
    for body in all_bodies(procedure.result):
        for position in reversed(range(1, len(body))):
            match body[position - 1 : position + 1]:
                case Build() as array, Apply(args=(Const(value=str(template)), given)) as call:
                    if call.builtin.name != "sprintf" or given is not array.target:
                        continue
                    readers = readers or count_readers(procedure)
                    plain = plain_format(template) if array.kind is list else None
                    if plain and len(plain.verbs) == len(array.items) and readers[given] == 1:
                        step = Format(call.location, call.target, call.context, plain, array.items)
                        body[position - 1 : position + 1] = [step]
