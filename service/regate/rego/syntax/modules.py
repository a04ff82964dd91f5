"""Parses a module in one given version of Rego: its package, its imports and its rules."""

from regate.rego.errors import PARSE_ERROR, RegoError, raise_all
from regate.rego.syntax.cursor import KEYWORDS, MismatchError
from regate.rego.syntax.expressions import ROOT_DOCUMENTS
from regate.rego.syntax.lexer import END, ILLEGAL, NAME, RESERVED_WORDS, V1_WORDS, Tokens
from regate.rego.syntax.nodes import Constant, Import, Module, Ref, RegoVersion, Rule, Var
from regate.rego.syntax.rules import RuleParser
from regate.rego.syntax.tree import describe, static_path

_IMPORT_ROOTS = ("data", "future", "input", "rego")
_FUTURE_KEYWORDS = sorted({*V1_WORDS, "not"})
_PACKAGE_HINT = "a module starts with a line such as `package authz`"


class ModuleParser(RuleParser):
    def __init__(self, tokens: Tokens, version: RegoVersion) -> None:
        super().__init__(tokens)
        self.version = version
        self.rules: list[Rule] = []
        if version == 1:
            self.reserve(V1_WORDS)

    def module(self) -> Module:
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
        version = 1 if any(each.path == ("rego", "v1") for each in imports) else self.version
        if version == 1:
            raise_all(self.v1_faults)
        comments = tuple(self.tokens.comments)
        return Module(package, tuple(imports), tuple(self.rules), version, location, (), comments)

    def _path(self) -> tuple[str, ...]:
        if self.kinds[self.position] in KEYWORDS:
            self.kinds[self.position] = NAME
        first = self.position
        if self.kinds[first] != NAME:
            raise self.unexpected("expected identifier")
        term = self.term()
        if path := static_path(term):
            return path
        if isinstance(term, Ref) and isinstance(term.head, Var):
            term = next(
                step
                for step in term.path
                if not (isinstance(step, Constant) and type(step.value) is str)
            )
        raise MismatchError(first, f"unexpected {describe(term)} token: expecting string")

    def imported(self, first: int) -> Import:
        """What follows `import`, in a statement that starts at token `first`."""
        start = self.position
        path = self._path()
        alias = None
        if self.accept("as"):
            if self.kinds[self.position] != NAME or self.text(self.position) in ROOT_DOCUMENTS:
                raise self.unexpected("expected var")
            alias = self.var().name
        if path[0] not in _IMPORT_ROOTS:
            message = f"must begin with one of: {{{', '.join(_IMPORT_ROOTS)}}}, got: {path[0]}"
            hint = f"a package is imported as `data.{'.'.join(path)}`"
            raise MismatchError(start, f"unexpected import path, {message}", hint)
        if fault := self._import_fault(path, alias):
            raise MismatchError(start, fault)
        statement = Import(path, alias, self.since(first))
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
            if len(path) == 3 and path[2] not in _FUTURE_KEYWORDS:
                return f"unexpected keyword, must be one of [{' '.join(_FUTURE_KEYWORDS)}]"
        elif path[0] == "rego":
            if path != ("rego", "v1"):
                return f"invalid import `{'.'.join(path)}`, must be `rego.v1`"
            if alias and self.version == 0:
                return "`rego` imports cannot be aliased"
        elif not alias and path[-1] in (KEYWORDS if self.version == 1 else RESERVED_WORDS):
            return f"unexpected import path, must not end with a keyword, got: {path[-1]}"
        return None

    def apply(self, statement: Import) -> None:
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
