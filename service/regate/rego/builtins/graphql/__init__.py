"""The `graphql.*` built-ins."""

from regate.rego.builtins.graphql.documents import Query, cached_schema
from regate.rego.builtins.operands import bounded_nesting
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Array, Object, Value

_SUBJECT = "a GraphQL document"
_SOURCE_TYPES = (str, dict)


@builtin("graphql.parse_query")
def parse_query(query: str) -> Object:
    with bounded_nesting(_SUBJECT):
        return Query(query).tree


@builtin("graphql.parse_schema")
def parse_schema(schema: str) -> Object:
    with bounded_nesting(_SUBJECT):
        return cached_schema(schema).tree


@builtin("graphql.parse")
def parse(query: str | Object, schema: str | Object) -> Array:
    with bounded_nesting(_SUBJECT):
        parsed_query, parsed_schema = Query(query), cached_schema(schema)
        parsed_schema.validate(parsed_query)
        return [parsed_query.tree, parsed_schema.tree]


@builtin("graphql.parse_and_verify")
def parse_and_verify(query: Value, schema: Value) -> Array:
    if type(query) not in _SOURCE_TYPES or type(schema) not in _SOURCE_TYPES:
        return [False, {}, {}]
    try:
        return [True, *parse(query, schema)]
    except BuiltinError:
        return [False, {}, {}]


@builtin("graphql.is_valid")
def is_valid(query: Value, schema: Value) -> bool:
    return bool(parse_and_verify(query, schema)[0])


@builtin("graphql.schema_is_valid")
def schema_is_valid(schema: Value) -> bool:
    if type(schema) not in _SOURCE_TYPES:
        return False
    try:
        with bounded_nesting(_SUBJECT):
            return bool(cached_schema(schema).type_system)
    except BuiltinError:
        return False
