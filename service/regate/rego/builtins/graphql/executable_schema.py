"""A checked type system as the `GraphQLSchema` that graphql-core validates queries against."""

from typing import Any

import graphql as gql

from regate.rego.builtins.graphql.from_tree import value_node
from regate.rego.builtins.graphql.type_system import TypeSystem
from regate.rego.values import Array, Object


def _int64_literal(node: gql.ValueNode) -> int:
    if isinstance(node, gql.IntValueNode) and -(2**63) <= int(node.value) < 2**63:
        return int(node.value)
    raise gql.GraphQLError(f"Int cannot represent the value {gql.print_ast(node)}", node)


# OPA's `Int` has 64 bits, where the specification's has 32.
_INT64 = gql.GraphQLScalarType("Int64", coerce_input_value=int, coerce_input_literal=_int64_literal)
_INT64.name = "Int"  # the constructor refuses this name
_BUILT_IN = {**gql.specified_scalar_types, **gql.introspection_types, "Int": _INT64}


def executable_schema(system: TypeSystem) -> gql.GraphQLSchema:
    builder = _Builder(system)
    query, mutation, subscription = (
        builder.types.get(system.roots.get(name, ""))
        for name in ("query", "mutation", "subscription")
    )
    return gql.GraphQLSchema(
        query,
        mutation,
        subscription,
        types=list(builder.types.values()),
        directives=list(map(builder.directive, system.directives.values())),
        assume_valid=True,
    )


class _Builder:
    def __init__(self, system: TypeSystem) -> None:
        self.types: dict[str, Any] = {
            name: _BUILT_IN.get(name) or self._named(definition)
            for name, definition in system.types.items()
        }

    def directive(self, tree: Object) -> gql.GraphQLDirective:
        known = gql.DirectiveLocation.__members__
        return gql.GraphQLDirective(
            tree["Name"],
            [known[name] for name in tree.get("Locations", ()) if name in known],
            self._inputs(gql.GraphQLArgument, tree.get("Arguments", [])),
            is_repeatable=tree["IsRepeatable"],
        )

    def _named(self, tree: Object) -> gql.GraphQLNamedType:
        name = tree["Name"]
        match tree["Kind"]:
            case "SCALAR":
                return gql.GraphQLScalarType(name)
            case "ENUM":
                values = {each["Name"]: each["Name"] for each in tree["EnumValues"]}
                return gql.GraphQLEnumType(name, values)
            case "UNION":
                return gql.GraphQLUnionType(name, lambda: self._all(tree["Types"]))
            case "INPUT_OBJECT":
                return gql.GraphQLInputObjectType(
                    name,
                    lambda: self._inputs(gql.GraphQLInputField, tree["Fields"]),
                    is_one_of=any(each["Name"] == "oneOf" for each in tree["Directives"]),
                )
        kind = gql.GraphQLObjectType if tree["Kind"] == "OBJECT" else gql.GraphQLInterfaceType
        return kind(name, lambda: self._fields(tree), lambda: self._all(tree["Interfaces"]))

    def _all(self, names: list[str]) -> list[Any]:
        return [self.types[name] for name in names]

    def _fields(self, tree: Object) -> dict[str, gql.GraphQLField]:
        return {
            each["Name"]: gql.GraphQLField(
                self._type(each["Type"]),
                self._inputs(gql.GraphQLArgument, each.get("Arguments", [])),
            )
            for each in tree["Fields"]
        }

    def _inputs(self, kind: Any, members: Array) -> dict[str, Any]:
        return {
            each["Name"]: kind(self._type(each["Type"]), default=_default(each))
            for each in reversed(members)  # of two with one name, the first counts
        }

    def _type(self, tree: Object) -> Any:
        name = tree["NamedType"]
        inner = self.types[name] if name else gql.GraphQLList(self._type(tree["Elem"]))
        return gql.GraphQLNonNull(inner) if tree["NonNull"] else inner


def _default(member: Object) -> gql.GraphQLDefaultInput | None:
    if "DefaultValue" not in member:
        return None
    return gql.GraphQLDefaultInput(literal=value_node(member["DefaultValue"]))
