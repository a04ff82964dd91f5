"""Running a parsed Go template."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from regate.compat.errors import GoError
from regate.compat.limits import check_time, reserve
from regate.compat.template.functions import CallError, call
from regate.compat.template.lexer import fault
from regate.compat.template.parser import Block, Include, Jump, Node, Operand, Pipeline
from regate.compat.template.printing import NO_VALUE, go_type, plain_text

_MISSING: Any = frozenset()  # false in a condition, and of a type that no JSON value has


class Execution:
    """A missing value is `_MISSING`. A null is `None`, until a pipeline makes it missing too."""

    def __init__(self, source: str, templates: dict[str, list[Node]]) -> None:
        self.output: list[str] = []
        self._source = source
        self._templates = templates
        self._size = 0
        self._variables: list[list[Any]] = []  # name and value, innermost last

    def include(self, name: str, dot: Any) -> None:
        if name not in self._templates:
            raise GoError(f'template "{name}" not defined')
        outer = self._variables
        self._variables = [["$", dot]]
        self._run(self._templates[name], dot)
        self._variables = outer

    def _run(self, nodes: list[Node], dot: Any) -> Jump | None:
        check_time()
        for node in nodes:
            match node:
                case str():
                    self._write(node)
                case Pipeline():
                    value = self._pipeline(node, dot)
                    if not node.variables:
                        self._write(NO_VALUE if value is _MISSING else plain_text(value))
                case Include(name, pipeline):
                    self.include(name, self._pipeline(pipeline, dot) if pipeline else _MISSING)
                case Block():
                    if jump := self._block(node, dot):
                        return jump
                case Jump():
                    return node
        return None

    def _write(self, text: str) -> None:
        self._size += len(text)
        reserve(self._size)
        self.output.append(text)

    def _block(self, block: Block, dot: Any) -> Jump | None:
        declared = len(self._variables)
        value = self._pipeline(block.pipeline, dot)
        if block.keyword == "range":
            jump = None if self._range(block, value) else self._run(block.otherwise, dot)
            if jump and jump.keyword == "break":  # in the `else`, it still ends this range
                jump = None
        elif value:  # a JSON number is text to Go, so even 0 is true
            jump = self._run(block.body, value if block.keyword == "with" else dot)
        else:
            jump = self._run(block.otherwise, dot)
        del self._variables[declared:]
        return jump

    def _range(self, block: Block, value: Any) -> bool:
        """Whether there was anything to range over."""
        names, declared, entered = block.pipeline.variables, len(self._variables), False
        for entry in self._entries(block.pipeline, value):
            entered = True
            for name, bound in zip(reversed(names), reversed(entry), strict=False):
                self._variable(name)[1] = bound
            jump = self._run(block.body, entry[1])
            del self._variables[declared:]
            if jump and jump.keyword == "break":
                break
        return entered

    def _entries(self, pipeline: Pipeline, value: Any) -> Iterable[tuple[Any, Any]]:
        if type(value) is dict:
            return sorted(value.items())
        if type(value) is list:
            return enumerate(value)
        if isinstance(value, int) and type(value) is not bool and len(pipeline.variables) < 2:
            return enumerate(range(value))
        if value is _MISSING:
            return ()
        raise fault(self._source, pipeline.offset, f"range can't iterate over {plain_text(value)}")

    def _pipeline(self, pipeline: Pipeline, dot: Any) -> Any:
        piped: list[Any] = []
        for command in pipeline.commands:
            check_time()
            try:
                value = self._command(command, dot, piped)
            except CallError as error:
                raise fault(self._source, pipeline.offset, str(error)) from None
            piped = [_MISSING if value is None else value]
        for name in pipeline.variables:
            if pipeline.assigns:
                self._variable(name)[1] = piped[0]
            else:
                self._variables.append([name, piped[0]])
        return piped[0]

    def _command(self, command: list[Operand], dot: Any, piped: list[Any]) -> Any:
        first, *others = command
        if first.kind == "function" and not first.fields:
            operands = chain((self._operand(each, dot) for each in others), piped)
            return self._call(first.value, operands)
        if others or piped:
            raise CallError("can't give argument to non-function")
        if first.kind == "constant" and first.value is None:
            raise CallError("nil is not a command")
        return self._operand(first, dot)

    def _call(self, name: str, operands: Iterator[Any]) -> Any:
        return call(name, (None if each is _MISSING else each for each in operands))

    def _operand(self, operand: Operand, dot: Any) -> Any:
        match operand.kind:
            case "dot":
                value = dot
            case "variable":
                value = self._variable(operand.value)[1]
            case "pipeline":
                value = self._pipeline(operand.value, dot)
            case "function":
                value = self._call(operand.value, iter(()))
            case _:
                value = operand.value
        for field in operand.fields:
            if type(value) is dict:
                value = value.get(field, _MISSING)
            elif value is not _MISSING:
                raise CallError(f"can't evaluate field {field} in type {go_type(value)}")
        return value

    def _variable(self, name: str) -> list[Any]:
        for position in reversed(range(len(self._variables))):
            if self._variables[position][0] == name:
                return self._variables[position]
        raise GoError(f"undefined variable: {name}")
