"""The syntax tree of a Go template, and its parser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from regate.compat.errors import GoError
from regate.compat.limits import check_time
from regate.compat.template.functions import FUNCTION_NAMES
from regate.compat.template.lexer import (
    END,
    Token,
    char_value,
    fault,
    number_value,
    string_value,
    tokenize,
)

MAIN = "template"

_CONSTANTS = {"true": True, "false": False, "nil": None}
_LITERALS: dict[str, Callable[[str], Any]] = {
    "string": string_value,
    "char": char_value,
    "number": number_value,
}


@dataclass(frozen=True, slots=True)
class Operand:
    """What `kind` and `value` denote, then a chain of fields."""

    kind: str  # constant, dot, variable, function or pipeline
    value: Any = None
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pipeline:
    commands: list[list[Operand]]
    variables: list[str]
    assigns: bool  # `=`, where `:=` declares
    offset: int


@dataclass(frozen=True, slots=True)
class Block:
    keyword: str  # if, with or range
    pipeline: Pipeline
    body: list["Node"]
    otherwise: list["Node"]


@dataclass(frozen=True, slots=True)
class Include:
    name: str
    pipeline: Pipeline | None


@dataclass(frozen=True, slots=True)
class Jump:
    keyword: str  # break or continue


Node: TypeAlias = str | Pipeline | Block | Include | Jump


def parse(source: str) -> dict[str, list[Node]]:
    """The templates that the source defines, by name. `MAIN` is the source itself."""
    parser = _Parser(source)
    parser.define(MAIN, parser.nodes(until=(END,))[0])
    return parser.templates


class _Parser:
    def __init__(self, source: str) -> None:
        self.templates: dict[str, list[Node]] = {}
        self._source = source
        self._tokens: list[Token] = []
        for token in tokenize(source):
            check_time()
            self._tokens.append(token)
        self._at = 0
        self._variables = ["$"]
        self._in_range = False

    def define(self, name: str, body: list[Node]) -> None:
        if _is_blank(self.templates.get(name, [])):
            self.templates[name] = body
        elif not _is_blank(body):
            raise self._fault(f'multiple definition of template "{name}"')

    def nodes(self, until: tuple[str, ...]) -> tuple[list[Node], str]:
        """The nodes before one of the given keywords, and that keyword."""
        nodes: list[Node] = []
        while True:
            check_time()
            token = self._next()
            if token.kind == "text":
                nodes.append(token.text)
                continue
            word = END if token.kind == END else self._peek().text
            if word in (END, "end", "else"):
                if word not in until:
                    raise self._fault(f"unexpected {word}")
                self._next()
                return nodes, word
            if word == "define" and END in until:
                self._next()
                name = self._template_name()
                self._expect("close")
                self._definition(name)
            else:
                nodes.append(self._action(word))

    def _action(self, word: str) -> Node:
        if word not in ("if", "with", "range", "break", "continue", "template", "block"):
            return self._pipeline("command")
        self._next()
        if word in ("break", "continue"):
            self._expect("close")
            if not self._in_range:
                raise self._fault(f"{{{{{word}}}}} outside {{{{range}}}}")
            return Jump(word)
        if word not in ("template", "block"):
            return self._block(word)
        name = self._template_name()
        if word == "template" and self._accept("close"):
            return Include(name, None)
        include = Include(name, self._pipeline(f"{word} clause"))
        if word == "block":
            self._definition(name)
        return include

    def _block(self, keyword: str) -> Block:
        declared, was_in_range = len(self._variables), self._in_range
        pipeline = self._pipeline(keyword)
        self._in_range |= keyword == "range"
        body, ending = self.nodes(until=("end", "else"))
        self._in_range = was_in_range
        otherwise: list[Node] = []
        if ending == "else" and keyword != "range" and self._peek().text == keyword:
            otherwise = [self._action(keyword)]
        else:
            self._expect("close")
            if ending == "else":
                otherwise = self._until_end()
        del self._variables[declared:]
        return Block(keyword, pipeline, body, otherwise)

    def _definition(self, name: str) -> None:
        outer = self._variables, self._in_range
        self._variables, self._in_range = ["$"], False
        self.define(name, self._until_end())
        self._variables, self._in_range = outer

    def _until_end(self) -> list[Node]:
        body, _ = self.nodes(until=("end",))
        self._expect("close")
        return body

    def _template_name(self) -> str:
        return str(self._literal(self._expect("string")))

    def _pipeline(self, role: str, closer: str = "close") -> Pipeline:
        offset = self._peek().offset
        variables, assigns = self._declarations(most=2 if role == "range" else 1)
        commands: list[list[Operand]] = []
        while not self._accept(closer):
            commands.append(self._command())
            first = commands[-1][0]
            if len(commands) > 1 and first.kind in ("constant", "dot") and not first.fields:
                raise self._fault(f"non executable command in pipeline stage {len(commands)}")
        if not commands:
            raise self._fault(f"missing value for {role}")
        return Pipeline(commands, variables, assigns, offset)

    def _declarations(self, most: int) -> tuple[list[str], bool]:
        start = self._at
        names: list[str] = []
        while len(names) < most and self._peek().kind == "variable":
            names.append(self._next().text)
            mark = self._next().kind
            if mark in (":=", "="):
                self._variables += names
                return names, mark == "="
            if mark != ",":
                break
        self._at = start
        return [], False

    def _command(self) -> list[Operand]:
        operands = [self._operand()]
        while not self._accept("|") and self._peek().kind not in ("close", ")"):
            if self._tokens[self._at].kind != "space":
                raise self._fault(f'unexpected "{self._peek().text}" in operand')
            operands.append(self._operand())
        return operands

    def _operand(self) -> Operand:
        token = self._next()
        kind, value = self._term(token)
        fields = [token.text[1:]] if token.kind == "field" else []
        while self._tokens[self._at].kind == "field":
            if kind == "constant" or token.kind == "dot":
                raise self._fault(f'unexpected . after term "{token.text}"')
            fields.append(self._next().text[1:])
        return Operand(kind, value, tuple(fields))

    def _term(self, token: Token) -> tuple[str, Any]:
        match token.kind:
            case "field" | "dot":
                return "dot", None
            case "string" | "char" | "number":
                return "constant", self._literal(token)
            case "(":
                return "pipeline", self._pipeline("parenthesized pipeline", closer=")")
            case "variable":
                if token.text not in self._variables:
                    raise self._fault(f'undefined variable "{token.text}"')
                return "variable", token.text
            case "name":
                if token.text in _CONSTANTS:
                    return "constant", _CONSTANTS[token.text]
                if token.text not in FUNCTION_NAMES:
                    raise self._fault(f'function "{token.text}" not defined')
                return "function", token.text
        raise self._fault(f'unexpected "{token.text}" in command')

    def _literal(self, token: Token) -> Any:
        try:
            return _LITERALS[token.kind](token.text)
        except ValueError:
            raise self._fault(f"illegal {token.kind} syntax: {token.text}") from None

    def _peek(self) -> Token:
        token = self._tokens[self._at]
        return self._tokens[self._at + 1] if token.kind == "space" else token

    def _next(self) -> Token:
        token = self._peek()
        if token.kind != END:
            self._at += 2 if self._tokens[self._at].kind == "space" else 1
        return token

    def _accept(self, kind: str) -> bool:
        return self._peek().kind == kind and bool(self._next())

    def _expect(self, kind: str) -> Token:
        if self._peek().kind != kind:
            raise self._fault(f'unexpected "{self._peek().text}"')
        return self._next()

    def _fault(self, message: str) -> GoError:
        return fault(self._source, self._tokens[self._at].offset, message)


def _is_blank(nodes: list[Node]) -> bool:
    return all(isinstance(node, str) and not node.strip() for node in nodes)
