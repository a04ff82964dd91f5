"""The `graphql.*` built-ins. graphql-core loads with `documents`, on the first call."""

from regate.compat.limits import LONG_TEXT as LONG_TEXT
from regate.compat.limits import MANY_ITEMS as MANY_ITEMS
from regate.compat.limits import before_long_work as before_long_work
from regate.compat.limits import before_reading as before_reading
from regate.compat.limits import check_length as check_length
from regate.compat.limits import check_time as check_time
from regate.compat.limits import in_pieces as in_pieces
from regate.compat.limits import paced as paced
from regate.compat.limits import reserve as reserve
from regate.compat.limits import run_abandonable as run_abandonable
from regate.compat.limits import run_within as run_within
from regate.rego.builtins.operands import bounded_nesting
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Array, Object, Value

_SUBJECT = "a GraphQL document"
_SOURCE_TYPES = (str, dict)


@builtin("graphql.parse_query")
def parse_query(query: str) -> Object:
    from regate.rego.builtins.graphql.documents import Query

    with bounded_nesting(_SUBJECT):
        return Query(query).tree


@builtin("graphql.parse_schema")
def parse_schema(schema: str) -> Object:
    from regate.rego.builtins.graphql.documents import cached_schema

    with bounded_nesting(_SUBJECT):
        return cached_schema(schema).tree


@builtin("graphql.parse")
def parse(query: str | Object, schema: str | Object) -> Array:
    from regate.rego.builtins.graphql.documents import Query, cached_schema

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
    from regate.rego.builtins.graphql.documents import cached_schema

    if type(schema) not in _SOURCE_TYPES:
        return False
    try:
        with bounded_nesting(_SUBJECT):
            return bool(cached_schema(schema).type_system)
    except BuiltinError:
        return False
