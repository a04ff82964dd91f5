"""The `graphql.*` built-ins. graphql-core loads with `documents`, on the first call."""

from regate.rego.builtins.refusals import bounded_nesting
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Object, Value

_SUBJECT = "a GraphQL document"
_SOURCE_TYPES = (str, dict)


@builtin("graphql.parse_query")
def parse_query(context: Context, query: str) -> Object:
    from regate.rego.builtins.graphql.documents import Query

    with bounded_nesting(_SUBJECT):
        return Query(context, query).tree


@builtin("graphql.parse_schema")
def parse_schema(context: Context, schema: str) -> Object:
    from regate.rego.builtins.graphql.documents import cached_schema

    with bounded_nesting(_SUBJECT):
        return cached_schema(context, schema).tree


@builtin("graphql.parse")
def parse(context: Context, query: str | Object, schema: str | Object) -> Array:
    from regate.rego.builtins.graphql.documents import Query, cached_schema

    with bounded_nesting(_SUBJECT):
        parsed_query, parsed_schema = Query(context, query), cached_schema(context, schema)
        parsed_schema.validate(context, parsed_query)
        return [parsed_query.tree, parsed_schema.tree]


@builtin("graphql.parse_and_verify")
def parse_and_verify(context: Context, query: Value, schema: Value) -> Array:
    if type(query) not in _SOURCE_TYPES or type(schema) not in _SOURCE_TYPES:
        return [False, {}, {}]
    try:
        return [True, *parse(context, query, schema)]
    except BuiltinError:
        return [False, {}, {}]


@builtin("graphql.is_valid")
def is_valid(context: Context, query: Value, schema: Value) -> bool:
    return bool(parse_and_verify(context, query, schema)[0])


@builtin("graphql.schema_is_valid")
def schema_is_valid(context: Context, schema: Value) -> bool:
    from regate.rego.builtins.graphql.documents import cached_schema

    if type(schema) not in _SOURCE_TYPES:
        return False
    try:
        with bounded_nesting(_SUBJECT):
            return bool(cached_schema(context, schema).type_system)
    except BuiltinError:
        return False
