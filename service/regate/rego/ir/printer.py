"""Plans as text, a step to a line. The same policy always gives the same text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from regate.rego import ir
from regate.rego.analysis.tree import RuleNode, step_text
from regate.rego.location import Location
from regate.rego.values import from_key, rego_text
from regate.rego.values.model import TYPE_NAMES

_INDENT = "  "
_KEPT_FOR = {"decision": "kept for the decision", "store": "kept for the revision"}


def plans_text(procedures: Iterable[ir.Procedure]) -> str:
    return "\n\n".join("\n".join(_Printer().procedure(each)) for each in procedures)


class _Printer:
    def __init__(self) -> None:
        self._names: dict[object, str] = {}
        self._counts = Counter[str]()
        self._parts: list[ir.PartLink | ir.PartsLink | ir.SelectorLink] = []  # yet to be shown

    def procedure(self, procedure: ir.Procedure, name: str = "") -> Iterator[str]:
        notes = _notes(
            procedure.memo and _KEPT_FOR[procedure.memo],
            procedure.watches_clock and "watches the clock",
        )
        yield f"{name or procedure.name}({self._list(procedure.params)}){notes}"
        for prefix in procedure.prefixes:
            path = "".join(map(step_text, prefix.names))
            yield f"{_INDENT}{self._text(prefix.reached)} = follow input{path}"
        yield from _indented(self._collect(procedure.result, "return"))
        parts, self._parts = self._parts, []
        for part in parts:
            yield from _indented(self._part(part, self._text(part)))

    def _part(self, link: ir.PartLink | ir.PartsLink | ir.SelectorLink, name: str) -> Iterator[str]:
        if type(link) is ir.PartLink:
            yield from self.procedure(link.procedure, name)
        elif type(link) is ir.PartsLink:
            for number, procedure in enumerate(link.procedures):
                variant = link.variants.get(number)
                if not variant or variant.of == number:
                    yield from self.procedure(procedure, f"{name}[{number}]")
                if variant:
                    constants = ", ".join(map(_constant, variant.constants))
                    yield f"{name}[{number}] is {name}[{variant.of}] with ({constants})"
        else:
            yield f"{name}({self._list(link.params)}), always {list(link.always)}"
            for table in link.tables:
                yield f"{_INDENT}by {', '.join(map(self._question, table.questions))}"
                for answers, numbers in sorted(
                    table.entries.items(), key=lambda e: (e[1], repr(e))
                ):
                    keys = ", ".join(rego_text(from_key(key)) for key in answers)
                    yield f"{_INDENT * 2}{keys}: {list(numbers)}"

    def _question(self, question: ir.Question) -> str:
        place = self._text(question.probe.origin) + "".join(map(step_text, question.probe.keys))
        if question.segment:
            return f"split({place}, {rego_text(question.segment[0])})[{question.segment[1]}]"
        return f"{place}[:{question.prefix_length}]" if question.prefix_length else place

    def _collect(self, collect: ir.Collect, verb: str) -> Iterator[str]:
        yield f"{verb} {collect.kind} of"
        for number, body in enumerate(collect.bodies):
            yield from ["or"] if number else []
            yield from self._body(body)

    def _body(self, body: list[ir.Step]) -> Iterator[str]:
        for step in body:
            if type(step) is ir.Collect:
                yield from _indented(self._collect(step, f"{self._text(step.target)} ="))
            elif type(step) is ir.Not:
                yield from _indented(["not", *self._body(step.body)])
            else:
                yield _INDENT + self._step(step)

    def _step(self, step: ir.Step) -> str:
        if type(step) is ir.Scan:
            notes = _notes(not step.ordered and "in any order", step.listed and "listed")
            return f"for {self._list(step.targets())} in {self._text(step.source)}{notes}"
        if type(step) is ir.Equal:
            return f"require {self._text(step.left)} == {self._text(step.right)}"
        if type(step) is ir.Apply and step.is_condition:
            return f"require {self._value(step)}"
        if targets := step.targets():
            value = self._value(step)
            return f"{self._list(targets)} = {value}"
        return f"{'emit' if type(step) is ir.Emit else 'require'} {self._list(step.operands())}"

    def _value(self, step: ir.Step) -> str:
        match step:
            case ir.Lookup():
                keys = [
                    step_text(key.value) if type(key) is ir.Const else f"[{self._text(key)}]"
                    for key in step.keys
                ]
                if step.prefix:
                    return "".join(
                        [self._text(step.prefix.reached), *keys[len(step.prefix.names) :]]
                    )
                return "".join([self._text(step.source), *keys])
            case ir.Build():
                return f"{TYPE_NAMES[step.kind]}({self._list(step.items)})"
            case ir.Apply():
                notes = _notes(step.prepared and "prepared")
                return f"{step.builtin.name}({self._list(step.args)}){notes}"
            case ir.Format():
                verbs = ["", *(f"%{verb}" for verb in step.verbs)]
                pieces = zip(verbs, step.texts, strict=True)
                template = "".join(verb + text.replace("%", "%%") for verb, text in pieces)
                return f"format {rego_text(template)} with ({self._list(step.args)})"
        assert type(step) is ir.Invoke
        return f"{self._text(step.function)}({self._list(step.args)})"

    def _list(self, operands: Iterable[ir.Operand]) -> str:
        return ", ".join(map(self._text, operands))

    def _text(self, operand: ir.Operand) -> str:
        match operand:
            case ir.Const():
                return _constant(operand.value)
            case ir.Root():
                return f"{self._text(operand.context)}.{operand.name}"
            case ir.Runtime():
                return f"@{operand.name}"
            case ir.RuleLink():
                view = "" if operand.view == "value" else f":{operand.view}"
                return RuleNode(operand.path).name + "[_]" * operand.keys + view
            case ir.DocumentLink():
                return f"<{RuleNode(operand.path).name}>"
        if operand not in self._names:
            if type(operand) is ir.Local:
                hint = operand.hint
            else:
                hint = "index" if type(operand) is ir.SelectorLink else "part"
                self._parts.append(operand)
            self._counts[hint] += 1
            count = self._counts[hint]
            self._names[operand] = hint if count == 1 else f"{hint}#{count}"
        return self._names[operand]


def _constant(value: Any) -> str:
    if type(value) is ir.BuiltinLink:
        return f"<{value.name} {value.form}>"
    if type(value) is Location:
        return f"<{value}>"
    return rego_text(value) if type(value) in TYPE_NAMES else f"<{type(value).__name__.lower()}>"


def _notes(*notes: object) -> str:
    return "".join(f", {note}" for note in notes if note)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (_INDENT + line for line in lines)
