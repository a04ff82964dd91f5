"""GraphQL text to graphql-core's nodes, in the dialect and the words of OPA's parser."""

from collections.abc import Callable
from typing import Any, TypeVar

from graphql import GraphQLError, GraphQLSyntaxError, Source
from graphql.language import DocumentNode, Lexer, NameNode, Token, TokenKind
from graphql.language.parser import Parser

from regate.compat.limits import before_reading, check_time
from regate.rego.errors import BuiltinError

Node = TypeVar("Node")

# No real token has this kind once reading has begun, so it can stand for unreadable text.
_INVALID = TokenKind.SOF
_TYPE_KEYWORDS = frozenset({"schema", "scalar", "type", "interface", "union", "enum", "input"})


def parse_query(text: str) -> DocumentNode:
    parser = _Parser(text)
    return parser.read_document(parser.read_executable)


def parse_schema(text: str) -> DocumentNode:
    parser = _Parser(text)
    return parser.read_document(parser.read_type_system)


def located(message: str, text: str, offset: int) -> BuiltinError:
    before = text[:offset].replace("\r\n", "\n").replace("\r", "\n")
    row, col = before.count("\n") + 1, len(before) - before.rfind("\n")
    return BuiltinError(f"{message} in GraphQL string at location {row}:{col}")


class _Lexer(Lexer):
    """Leaves it to the parser to complain of unreadable text."""

    def read_next_token(self, start: int) -> Token:
        try:
            return super().read_next_token(start)
        except GraphQLSyntaxError as error:
            offset = min(error.positions or [start])
            return self.create_token(_INVALID, offset, len(self.source.body))

    def read_escaped_unicode_variable_width(self, position: int) -> Any:
        raise GraphQLSyntaxError(self.source, position + 1, "not in this dialect")


class _Parser(Parser):
    def __init__(self, text: str) -> None:
        before_reading(text)
        source = Source(text)
        super().__init__(
            source,
            lexer=_Lexer(source),
            experimental_fragment_arguments=True,
            allow_empty_selection_sets=False,
        )
        self._text = text

    def read_document(self, read_definition: Callable[[], Any]) -> DocumentNode:
        start = self._lexer.token
        self.advance_lexer()
        definitions = []
        try:
            while not self.peek(TokenKind.EOF):
                definitions.append(read_definition())
        except GraphQLSyntaxError as error:
            offset = min(error.positions or [0])
            message = "Unexpected $" if self._text.startswith("$", offset) else error.description
            raise located(message, self._text, offset) from None
        self.advance_lexer()
        return DocumentNode(definitions=tuple(definitions), loc=self.loc(start))

    def read_executable(self) -> Any:
        keyword = _keyword(self._lexer.token)
        if keyword == "fragment":
            return self.parse_fragment_definition()
        if keyword in ("query", "mutation", "subscription") or self.peek(TokenKind.BRACE_L):
            return self.parse_operation_definition()
        raise self.unexpected()

    def read_type_system(self) -> Any:
        described = self.peek_description()
        token = self._lexer.lookahead() if described else self._lexer.token
        keyword = _keyword(token)
        if keyword == "extend":
            if described:
                raise self.unexpected()
            if _keyword(self._lexer.lookahead()) not in _TYPE_KEYWORDS:
                raise self.unexpected(self._lexer.lookahead())
        elif keyword == "directive":
            directive = self.parse_directive_definition()
            if directive.directives:
                raise self.unexpected(token)
            return directive
        elif keyword not in _TYPE_KEYWORDS:
            raise self.unexpected(token)
        return self.parse_definition()

    def parse_variable_definition(self) -> Any:
        if not self.peek(TokenKind.DOLLAR):
            self.expect_token(TokenKind.DOLLAR)
        return super().parse_variable_definition()

    def parse_fragment_arguments(self) -> Any:
        raise self._found("Expected Name")

    def parse_enum_value_name(self) -> NameNode:
        return self.parse_name()  # `true` is refused later, with the schema's other faults

    def advance_lexer(self) -> None:
        check_time()
        super().advance_lexer()

    def expect_token(self, kind: TokenKind) -> Token:
        if not self.peek(kind):
            raise self._found(f"Expected {kind.value}")
        return super().expect_token(kind)

    def expect_keyword(self, value: str) -> None:
        if not self.expect_optional_keyword(value):
            raise self._found(f'Expected "{value}"')

    def unexpected(self, at_token: Token | None = None) -> GraphQLError:
        token = at_token or self._lexer.token
        return self._error(f"Unexpected {_describe(token)}", token)

    def many(
        self, open_kind: TokenKind, parse_fn: Callable[[], Node], close_kind: TokenKind
    ) -> tuple[Node, ...]:
        if self.peek(open_kind) and self._lexer.lookahead().kind is close_kind:
            self.advance_lexer()
            raise self._found("expected at least one definition")
        return super().many(open_kind, parse_fn, close_kind)

    def optional_many(
        self, open_kind: TokenKind, parse_fn: Callable[[], Node], close_kind: TokenKind
    ) -> tuple[Node, ...] | None:
        return self.many(open_kind, parse_fn, close_kind) if self.peek(open_kind) else None

    def _found(self, wanted: str) -> GraphQLError:
        token = self._lexer.token
        return self._error(f"{wanted}, found {_describe(token)}", token)

    def _error(self, message: str, token: Token) -> GraphQLError:
        offset = token.start + 1 if token.kind is TokenKind.STRING else token.start
        return GraphQLSyntaxError(self._lexer.source, offset, message)


def _keyword(token: Token) -> str | None:
    return token.value if token.kind is TokenKind.NAME else None


def _describe(token: Token) -> str:
    if token.kind is _INVALID:
        return "<Invalid>"
    return f'{token.kind.value} "{token.value}"' if token.value else token.kind.value
