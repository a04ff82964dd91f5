import random

import pytest

from regate.rego.errors import RegoError
from tests.support.judged_calls import (
    assert_same_as_opa,
    call,
    regate_outcome,
)
from tests.support.opa import call_text, evaluate_expressions

SCHEMA = """
# the roots
"All of it" schema @tag { # first
  query: Shop mutation: Till # last
}
# more roots
extend schema { subscription: Till }
# before
"Marks" # after
directive @tag("why" note: String = "x") repeatable on SCHEMA | FIELD | OBJECT | QUERY
interface Named { name(short: Boolean): String }
type Pear implements Named @tag { name(short: Boolean, loud: Int! = 1): String! ripe: Boolean }
type Plum implements & Named { name(short: Boolean): String size: Size # end
}
union Fruit = | Pear | Plum
enum Size { "tiny" S # m
  M @deprecated }
scalar Date
input Filter { size: Size = S, ids: [ID!], weight: Float! }
input Choice @oneOf { a: Int b: Int }
type Shop { fruit(# which
  filter: Filter, first: Int): [Fruit] named: Named pick(by: Choice, on: Date): Int shop: Shop }
type Till { buy(id: ID!): Int sell: Int }
# an extension
extend type Shop { open: Boolean }
# the end
"""
QUERIES = r'''
{ open }
{ open open a: open shop { __typename } __schema { types { name } } }
query Q($f: Filter = {weight: 1, ids: ["a", 2]} @tag) { fruit(filter: $f) { __typename } }
query Q($f: Filter = {weight: 1.5, size: M}) @tag @tag { fruit(filter: $f) { __typename } }
{ fruit { ... on Pear { ripe } ...P ... @defer { __typename } } } fragment P on Plum { size }
{ fruit { name } }
{ fruit }
{ open { a } }
{ named { ... on Till { sell } } }
{ a: open a: pick }
{ fruit(first: 99999999999) { __typename } }
{ fruit(first: 99999999999999999999) { __typename } }
{ fruit(first: 1.0) { __typename } }
{ fruit(first: null, filter: {weight: 1, ids: "a"}) { __typename } }
{ fruit(filter: {size: S}) { __typename } }
{ fruit(filter: {weight: 1, size: "S"}) { __typename } }
{ fruit(filter: {weight: 1, no: 1}) { __typename } }
{ pick(by: {a: 1}, on: {any: ["""thing""", "\u00e9\n"]}) }
{ pick(by: {a: 1, b: 2}) }
{ pick(no: 1) }
{ open @skip }
{ open @skip(if: true) @skip(if: true) }
{ open @no }
query($a: Int) { open }
query($a: ID) { fruit(first: $a) { __typename } }
{ fruit(first: $a) { __typename } }
mutation { buy(id: 1) }
mutation { buy }
subscription { sell }
subscription { sell buy(id: 1) }
{ open } { open }
query A { open } query A { open }
{ ...A } fragment A on Shop { ...A }
{ open } fragment A on Shop { open }
{ ...A } fragment A($v: Int) on Shop { open }
{ ...A(v: 1) }
"described" query { open }
query("described" $a: Int) { open }
{ pick(on: "\u{41}") }
{ open() }
{ open ? }
type A { a: Int }
'''.splitlines()
QUERIES += [
    "#a\nquery(#b\n$v: Int = #c\n1) { #d\nfruit(#e\nfirst: $v filter: #f\n{#g\nweight: 1}) { #h\n"
    "...P #i\n... { __typename } } } #j\n#k\r\nfragment P on Plum { size } #l",
    "\ufeff#a\n{ open }",
    "#a\n{ pick(on: #b\n$v, by: #c\n[#d\n1]) }",
]
SCHEMAS = """
union U
scalar Query
scalar Int
type A
type __A { a: Int }
type A { __a: Int }
type A { a: B }
type A { a: Int a: Int }
type A { a(b: A): Int }
type A { a: __Type }
input I { a: I! }
input I { a: A } type A { a: Int }
enum E { A A }
enum E { true }
union U = Int
extend type A { a: Int } extend type A { b: Int }
extend enum A { B } type A { a: Int }
schema { query: A }
type A { a: Int } schema { query: A } schema { query: A }
type A { a: Int @deprecated(no: 1) }
type A @deprecated { a: Int }
scalar S @specifiedBy(url: null)
directive @a(x: Int @a) on ARGUMENT_DEFINITION
directive @a on FIELD directive @a on FIELD
directive @skip on FIELD
directive @a @deprecated on FIELD
extend directive @a @deprecated
interface I { a: [I] } type A implements I { a: [A!]! }
interface I { a: Int! } type A implements I { a: Int }
interface I { a(b: Int): Int } type A implements I { a: Int }
interface I { a(b: Int): Int } type A implements I { a(b: Int!): Int }
interface I { a(b: Int!): Int } type A implements I { a(b: Int): Int }
interface I { a: Int } type A implements I { a(b: Int!): Int }
interface I implements I { a: Int }
type I { a: Int } type A implements I { a: Int }
{ a }
""".splitlines()
TREES = [
    {},
    {"operations": [{"Operation": "query", "no": 1, "SelectionSet": [{"Name": "open"}]}]},
    {"Operations": 1},
    {"Operations": [{"Operation": "query", "Name": 1}]},
]


def opa_trees(name, texts):
    answers = evaluate_expressions([call_text(name, [text]) for text in texts])
    return [answer.value for answer in answers if answer.text]


def query_calls():
    yield from (("graphql.parse_query", query) for query in QUERIES)
    # OPA panics on a tree that has directives.
    undirected = [query for query in QUERIES if "@" not in query]
    for query in [*QUERIES, *opa_trees("graphql.parse_query", undirected), *TREES]:
        yield "graphql.is_valid", query, SCHEMA
        yield "graphql.parse", query, "type Query { open: Int }"


def schema_calls():
    yield from (("graphql.parse_schema", schema) for schema in [SCHEMA, *SCHEMAS])
    for schema in [SCHEMA, *SCHEMAS, *opa_trees("graphql.parse_schema", [SCHEMA, *SCHEMAS[:5]])]:
        yield "graphql.schema_is_valid", schema
        yield "graphql.parse_and_verify", "", schema


def mistyped_calls():
    for name in ("graphql.is_valid", "graphql.parse", "graphql.parse_and_verify"):
        yield from ((name, 1, SCHEMA), (name, "{ open }", []))
    yield from (("graphql.schema_is_valid", None), ("graphql.parse_query", {}))


@pytest.mark.parametrize("make_calls", [query_calls, schema_calls, mistyped_calls])
def test_agrees_with_opa(make_calls):
    assert_same_as_opa(list(make_calls()))


def damaged(rng, tree):
    if rng.random() < 0.01:
        return rng.choice([None, {}, [], [None], "", "a b", "Shop", "UNION", 1, 99, True])
    if isinstance(tree, dict):
        return {key: damaged(rng, part) for key, part in tree.items()}
    return [damaged(rng, item) for item in tree] if isinstance(tree, list) else tree


def test_a_damaged_tree_is_parsed_or_refused():
    rng = random.Random(0)
    schema = call("graphql.parse_schema", SCHEMA)
    queries = [call("graphql.parse_query", query) for query in QUERIES[1:25]]
    seen = set()
    for query in queries * 15:
        for operands in ((damaged(rng, query), SCHEMA), (query, damaged(rng, schema))):
            seen.add(regate_outcome("graphql.parse", *operands)[0])
    assert seen == {"value", "error"}


def test_a_very_deep_query_fails_the_decision():
    with pytest.raises(RegoError, match="nested too deeply"):
        call("graphql.is_valid", "{ shop " * 5000 + "{ open }" + "}" * 5000, SCHEMA)
