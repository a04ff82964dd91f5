"""Queries and schemas, given as text or as trees, and the validation of one against the other."""

import re
from dataclasses import replace
from typing import Any

import graphql as gql
from graphql.validation.validate import ValidationAbortedError

from regate.compat.caches import MIB, cached
from regate.compat.limits import check_time, run_within
from regate.rego.builtins.graphql import parsing
from regate.rego.builtins.graphql.from_tree import query_document
from regate.rego.builtins.graphql.shapes import conform
from regate.rego.builtins.graphql.to_tree import query_tree, schema_tree
from regate.rego.builtins.graphql.type_system import TypeSystem, executable_schema
from regate.rego.errors import EVAL_LIMIT_ERROR, BuiltinError, RegoError
from regate.rego.values import Object

_DIRECTIVES = """
directive @defer(if: Boolean = true, label: String) on FRAGMENT_SPREAD | INLINE_FRAGMENT
directive @include(if: Boolean!) on FIELD | FRAGMENT_SPREAD | INLINE_FRAGMENT
directive @skip(if: Boolean!) on FIELD | FRAGMENT_SPREAD | INLINE_FRAGMENT
directive @deprecated(reason: String = "")
    on FIELD_DEFINITION | ARGUMENT_DEFINITION | INPUT_FIELD_DEFINITION | ENUM_VALUE
directive @specifiedBy(url: String!) on SCALAR
directive @oneOf on INPUT_OBJECT
"""
_BUILT_IN_TYPES = (*gql.specified_scalar_types.values(), *gql.introspection_types.values())
_PRELUDE_TEXT = "\n".join([_DIRECTIVES, *map(gql.print_type, _BUILT_IN_TYPES)])
_PRELUDE = run_within(None, schema_tree, gql.parse(_PRELUDE_TEXT))  # an import must not be paused
# OPA has no rules about where `@defer` and `@stream` may stand.
_RULES = [rule for rule in gql.specified_rules if "Stream" not in rule.__name__]
_MISSING_ARGUMENT = re.compile(r"^Argument '\w+\.(\w+)\((\w+):\)'")


class Query:
    def __init__(self, source: str | Object) -> None:
        self._tree: Object | None = None
        if isinstance(source, str):
            self.document = parsing.parse_query(source)
        else:
            self._tree = conform(source, "Query")
            self.document = query_document(self._tree)

    @property
    def tree(self) -> Object:
        return query_tree(self.document) if self._tree is None else self._tree


class _WatchClock(gql.ValidationRule):
    def enter(self, *_: Any) -> None:
        check_time()


class Schema:
    # Made on first use. `cached_property` would hold a lock while `check_time` pauses the thread.
    _types: TypeSystem | None = None
    _built: gql.GraphQLSchema | None = None

    def __init__(self, source: str | Object) -> None:
        if isinstance(source, str):
            self.tree = schema_tree(parsing.parse_schema(source))
        else:
            self.tree = conform(source, "Schema")

    @property
    def type_system(self) -> TypeSystem:
        self._types = self._types or TypeSystem(_PRELUDE, self.tree)
        return self._types

    @property
    def _executable(self) -> gql.GraphQLSchema:
        try:
            self._built = self._built or executable_schema(self.type_system)
        except (gql.GraphQLError, TypeError) as error:  # a tree can hold any text as a name
            raise BuiltinError(f"invalid GraphQL schema: {error}") from None
        return self._built

    def validate(self, query: Query) -> None:
        # OPA parses the variables of a fragment, and then ignores them.
        definitions = tuple(
            replace(each, variable_definitions=())
            if isinstance(each, gql.FragmentDefinitionNode)
            else each
            for each in query.document.definitions
        )
        document = gql.DocumentNode(definitions=definitions)
        errors = gql.validate(self._executable, document, [_WatchClock, *_RULES], max_errors=1)
        if errors:
            raise _refusal(errors[0])


@cached(growth=100, max_bytes=256 * MIB)
def _schema_of_text(text: str) -> Schema:
    return Schema(text)


def cached_schema(source: str | Object) -> Schema:
    return _schema_of_text(source) if isinstance(source, str) else Schema(source)


def _refusal(error: gql.GraphQLError) -> Exception:
    if isinstance(error, ValidationAbortedError):
        return RegoError(EVAL_LIMIT_ERROR, "a GraphQL query is too complex to validate")
    message = _MISSING_ARGUMENT.sub(r"Field '\1' argument '\2'", error.message)
    message = message.replace("'", '"').removesuffix(".")
    if error.source and error.positions:
        return parsing.located(message, error.source.body, next(iter(error.positions)))
    return BuiltinError(message)
