"""The ways into the parser, and the choice between Rego v0 and v1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.location import Source
from regate.rego.syntax.annotations import annotated
from regate.rego.syntax.cursor import MismatchError
from regate.rego.syntax.lexer import END, TEMPLATE_START, Tokens, tokenize
from regate.rego.syntax.modules import ModuleParser
from regate.rego.syntax.nodes import Body, Call, Import, Module, RegoVersion
from regate.rego.syntax.shadowing import shadowing_errors
from regate.rego.syntax.tree import walk

_DEPRECATED_CALLS = frozenset(
    {("all",), ("any",), ("re_match",), ("set_diff",), ("net", "cidr_overlap")}
    | {(f"cast_{kind}",) for kind in ("array", "boolean", "null", "object", "set", "string")}
)


def parse_module(
    file: str, text: str, version: RegoVersion | None = None, *, annotations: bool = True
) -> Module:
    """With no version: v1 if it is valid v1, else v0 unless that misreads v1's keywords.

    Without `annotations`, a METADATA block is a comment like any other.
    """
    tokens = _tokenize(file, text)
    module = _in_either_version(tokens) if version is None else _read(ModuleParser(tokens, version))
    return annotated(module) if annotations else module


def parse_query(
    text: str, version: RegoVersion | None = None, imports: Sequence[Import] = ()
) -> Body:
    """With no version, a query is v1."""
    parser = ModuleParser(_tokenize("", text), 1 if version is None else version)
    for statement in imports:
        parser.apply(statement)
    with _explained(parser):
        if parser.kinds[0] == END:
            raise MismatchError(0, "empty query")
        return parser.query()


def parse_import(text: str) -> Import:
    """What follows the word `import`, such as `data.lib.users as people`."""
    parser = ModuleParser(_tokenize("", text), 0)
    with _explained(parser):
        statement = parser.imported(0)
        parser.expect(END, "expected the end of the import")
        return statement


def _tokenize(file: str, text: str) -> Tokens:
    return tokenize(Source(file, text.removeprefix("\ufeff")))


@contextmanager
def _explained(parser: ModuleParser) -> Iterator[None]:
    try:
        yield
    except MismatchError as mismatch:
        raise parser.explain(mismatch) from None
    except RecursionError:  # the caller had used up most of the stack
        raise RegoError(PARSE_ERROR, "nested too deeply", parser.place(parser.position)) from None


def _read(parser: ModuleParser) -> Module:
    with _explained(parser):
        return parser.module()


def _attempt(parser: ModuleParser) -> Module | RegoError:
    try:
        return _read(parser)
    except RegoError as error:
        return error


def _in_either_version(tokens: Tokens) -> Module:
    v1_parser = ModuleParser(tokens, 1)
    outcome = _attempt(v1_parser)
    if isinstance(outcome, RegoError) or _needs_v0(outcome):
        v0_parser = ModuleParser(tokens, 0)
        as_v0 = _attempt(v0_parser)
        # v0 reads `allow := true if { ... }` as an unconditional rule, and another named `if`.
        misread = {rule.name for rule in v0_parser.rules} & {"if", "contains"}
        if isinstance(as_v0, Module):
            if not misread and TEMPLATE_START not in tokens.kinds:
                outcome = as_v0
            elif isinstance(outcome, RegoError) and misread == {"contains"}:
                outcome.hint = (
                    "a rule named `contains` is valid only in Rego v0, which must then be asked "
                    'for: put `"rego_version": 0` in .manifest, or rename the rule'
                )
        elif isinstance(outcome, RegoError) and not misread:
            reached_end = v1_parser.kinds[v1_parser.position] == END
            if not reached_end and _offset(as_v0) > _offset(outcome):
                outcome = as_v0
    if isinstance(outcome, RegoError):
        raise outcome
    return outcome


def _offset(error: RegoError) -> int:
    return error.location.start if error.location else 0


def _needs_v0(module: Module) -> bool:
    """Whether a module that parses as v1 does something that v1 refuses to compile."""
    calls = (node.name for node in walk(module.rules) if isinstance(node, Call))
    return any(shadowing_errors(module)) or not _DEPRECATED_CALLS.isdisjoint(calls)
