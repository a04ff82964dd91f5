"""Parses modules, queries and imports, and chooses between Rego v0 and v1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from regate.rego.catalogue import CATALOGUE
from regate.rego.errors import PARSE_ERROR, RegoError, raise_all
from regate.rego.location import Source
from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS, MismatchError
from regate.rego.syntax.lexer import (
    END,
    ILLEGAL,
    NAME,
    RESERVED_WORDS,
    TEMPLATE_START,
    V1_WORDS,
    Tokens,
    tokenize,
)
from regate.rego.syntax.rules import RuleParser
from regate.rego.syntax.shadowing import shadowing_errors
from regate.rego.syntax.tree import describe, static_path, walk

DEPRECATED_CALLS = frozenset(
    tuple(name.split(".")) for name, declared in CATALOGUE.items() if declared.deprecated
)
_DEPRECATED_WORDS = frozenset(name[0] for name in DEPRECATED_CALLS)
_IMPORT_ROOTS = ("data", "future", "input", "rego")
_IMPORTABLE_WORDS = sorted({*V1_WORDS, "not"})
_PACKAGE_HINT = "a module starts with a line such as `package authz`"


def parse_module(
    file: str, text: str, version: nodes.RegoVersion | None = None, *, annotations: bool = True
) -> nodes.Module:
    """With no version, reads it as v1, or else as v0 if that takes no v1 keyword for a name.

    Without `annotations`, a METADATA block is a comment like any other.
    """
    return parse_source(source_of(file, text), version, annotations=annotations)


def source_of(file: str, text: str) -> Source:
    return Source(file, text.removeprefix("\ufeff"))


def parse_source(
    source: Source, version: nodes.RegoVersion | None, *, annotations: bool = True
) -> nodes.Module:
    tokens = tokenize(source)
    module = (
        _in_either_version(tokens) if version is None else _read(_ModuleParser(tokens, version))
    )
    if not (annotations and "METADATA" in source.text):
        return module
    from regate.rego.syntax.annotations import annotated  # YAML is slow to import

    return annotated(module)


def parse_query(
    text: str, version: nodes.RegoVersion | None = None, imports: Sequence[nodes.Import] = ()
) -> nodes.Body:
    """With no version, a query is v1."""
    parser = _ModuleParser(_tokenize("", text), 1 if version is None else version)
    for statement in imports:
        parser.apply(statement)
    with _explained(parser):
        if parser.kinds[0] == END:
            raise MismatchError(0, "empty query")
        return parser.query()


def parse_rules(
    text: str, version: nodes.RegoVersion, imports: Sequence[nodes.Import]
) -> list[nodes.Rule]:
    """Definitions, as they would be read below those imports."""
    parser = _ModuleParser(_tokenize("", text), version)
    for statement in imports:
        parser.apply(statement)
    with _explained(parser):
        while parser.kind_allowing_ref() != END:
            parser.rules += parser.definition()
    raise_all(parser.v1_faults if version == 1 else ())
    return parser.rules


def parse_import(text: str) -> nodes.Import:
    """What follows the word `import`, such as `data.lib.users as people`."""
    parser = _ModuleParser(_tokenize("", text), 0)
    with _explained(parser):
        statement = parser.imported(0)
        parser.expect(END, "expected the end of the import")
        return statement


class _ModuleParser(RuleParser):
    def __init__(self, tokens: Tokens, version: nodes.RegoVersion) -> None:
        super().__init__(tokens)
        self.version = version
        self.rules: list[nodes.Rule] = []
        if version == 1:
            self.reserve(V1_WORDS)

    def module(self, *, every_fault: bool) -> nodes.Module:
        """Without `every_fault`, it stops after the first rule that v1 forbids."""
        if self.kinds[0] == END:
            raise RegoError(PARSE_ERROR, "empty module", self.place(0), _PACKAGE_HINT)
        if self.kinds[0] == ILLEGAL:
            raise self.unexpected()
        if self.kind_allowing_ref() != "package":
            raise MismatchError(0, "package expected", _PACKAGE_HINT)
        self.position += 1
        package = self._path()
        location = self.since(0)
        if self.kinds[self.position] == "-" and self.touches_previous():
            raise self.unexpected(hint='use `_` in a package name, or write `a["b-c"]`')
        imports = []
        while (kind := self.kind_allowing_ref()) != END:
            if kind == "package":
                raise MismatchError(self.position, "unexpected package", "a file holds one package")
            if self.accept("import"):
                imports.append(self.imported(self.position - 1))
            else:
                self.rules += self.definition()
                if self.v1_faults and not every_fault:
                    break
        version = 1 if any(each.path == nodes.REGO_V1 for each in imports) else self.version
        if version == 1:
            raise_all(self.v1_faults)
        comments = tuple(self.tokens.comments)
        return nodes.Module(
            package, tuple(imports), tuple(self.rules), version, location, (), comments
        )

    def _path(self) -> tuple[str, ...]:
        if self.kinds[self.position] in KEYWORDS:
            self.kinds[self.position] = NAME
        first = self.position
        if self.kinds[first] != NAME:
            raise self.unexpected("expected identifier")
        term = self.term()
        if path := static_path(term):
            return path
        if isinstance(term, nodes.Ref) and isinstance(term.head, nodes.Var):
            term = next(
                step
                for step in term.path
                if not (isinstance(step, nodes.Constant) and type(step.value) is str)
            )
        raise MismatchError(first, f"unexpected {describe(term)} token: expecting string")

    def imported(self, first: int) -> nodes.Import:
        """What follows `import`, in a statement that starts at token `first`."""
        start = self.position
        path = self._path()
        alias = None
        if self.accept("as"):
            if self.kinds[self.position] != NAME or self.texts[self.position] in nodes.ROOTS:
                raise self.unexpected("expected var")
            alias = self.var().name
        if path[0] not in _IMPORT_ROOTS:
            message = f"must begin with one of: {{{', '.join(_IMPORT_ROOTS)}}}, got: {path[0]}"
            hint = f"a package is imported as `data.{'.'.join(path)}`"
            raise MismatchError(start, f"unexpected import path, {message}", hint)
        if fault := self._import_fault(path, alias):
            raise MismatchError(start, fault)
        statement = nodes.Import(path, alias, self.since(first))
        self.apply(statement)
        if not alias and self.kinds[self.position] in V1_WORDS:
            self.kinds[self.position] = NAME  # OPA reads the word after an import without them
        return statement

    def _import_fault(self, path: tuple[str, ...], alias: str | None) -> str | None:
        if path[0] == "future":
            if path[1:2] != ("keywords",):
                return "invalid import, must be `future.keywords`"
            if alias:
                return "`future` imports cannot be aliased"
            if len(path) == 3 and path[2] not in _IMPORTABLE_WORDS:
                return f"unexpected keyword, must be one of [{' '.join(_IMPORTABLE_WORDS)}]"
        elif path[0] == "rego":
            if path != nodes.REGO_V1:
                return f"invalid import `{'.'.join(path)}`, must be `rego.v1`"
            if alias and self.version == 0:
                return "`rego` imports cannot be aliased"
        elif not alias and path[-1] in (KEYWORDS if self.version == 1 else RESERVED_WORDS):
            return f"unexpected import path, must not end with a keyword, got: {path[-1]}"
        return None

    def apply(self, statement: nodes.Import) -> None:
        """Switch on the keywords that an import brings."""
        match statement.path:
            case ("future", "keywords", "every"):
                self.reserve(["every", "in"])
            case ("future", "keywords", "not"):
                self.reserve([*V1_WORDS, "not"])
            case ("future", "keywords", word):
                self.reserve([word])
            case ("future", "keywords", *_) | ("rego", "v1"):
                self.reserve(V1_WORDS)


def _tokenize(file: str, text: str) -> Tokens:
    return tokenize(source_of(file, text))


@contextmanager
def _explained(parser: _ModuleParser) -> Iterator[None]:
    try:
        yield
    except MismatchError as mismatch:
        raise parser.explain(mismatch) from None
    except RecursionError:  # the caller had used up most of the stack
        raise RegoError(PARSE_ERROR, "nested too deeply", parser.place(parser.position)) from None


def _read(parser: _ModuleParser, *, every_fault: bool = True) -> nodes.Module:
    with _explained(parser):
        return parser.module(every_fault=every_fault)


def _attempt(parser: _ModuleParser, *, every_fault: bool = True) -> nodes.Module | RegoError:
    try:
        return _read(parser, every_fault=every_fault)
    except RegoError as error:
        return error


def _in_either_version(tokens: Tokens) -> nodes.Module:
    as_v1 = _attempt(_ModuleParser(tokens, 1), every_fault=False)
    if isinstance(as_v1, nodes.Module) and not _needs_v0(as_v1, tokens):
        return as_v1
    v0_parser = _ModuleParser(tokens, 0)
    as_v0 = _attempt(v0_parser)
    # v0 reads `allow := true if { ... }` as an unconditional rule, and another named `if`.
    misread = {rule.name for rule in v0_parser.rules} & {"if", "contains"}
    if isinstance(as_v0, nodes.Module) and not misread and TEMPLATE_START not in tokens.kinds:
        return as_v0
    v1_parser = _ModuleParser(tokens, 1)
    if isinstance(as_v1 := _attempt(v1_parser), nodes.Module):
        return as_v1
    if isinstance(as_v0, nodes.Module):
        if misread == {"contains"}:
            as_v1.hint = (
                "a rule named `contains` is valid only in Rego v0, which must then be asked "
                'for: put `"rego_version": 0` in .manifest, or rename the rule'
            )
    elif not misread:
        reached_end = v1_parser.kinds[v1_parser.position] == END
        if not reached_end and _offset(as_v0) > _offset(as_v1):
            raise as_v0
    raise as_v1


def _offset(error: RegoError) -> int:
    return error.location.start if error.location else 0


def _needs_v0(module: nodes.Module, tokens: Tokens) -> bool:
    """Whether a module that parses as v1 does something that v1 refuses to compile."""
    rules = () if _DEPRECATED_WORDS.isdisjoint(tokens.texts) else module.rules
    calls = (node.name for node in walk(rules) if type(node) is nodes.Call)
    return any(shadowing_errors(module)) or not DEPRECATED_CALLS.isdisjoint(calls)
