"""A schema's types and directives, merged and checked.

OPA's rules differ from the specification's: a schema needs no query type, and may extend a type
that it never defines. So graphql-core's own schema validation does not apply.
"""

from collections import Counter
from typing import Any, NoReturn

import graphql as gql

from regate.compat.limits import check_time
from regate.compat.numbers import INT64
from regate.rego.builtins.graphql import shapes
from regate.rego.builtins.graphql.from_tree import required, value_node
from regate.rego.errors import BuiltinError
from regate.rego.values import Array, Object

_INPUT_KINDS = ("SCALAR", "ENUM", "INPUT_OBJECT")
_OUTPUT_KINDS = ("SCALAR", "OBJECT", "INTERFACE", "UNION", "ENUM")
_CONTENTS = {
    "OBJECT": "Fields",
    "INTERFACE": "Fields",
    "INPUT_OBJECT": "Fields",
    "ENUM": "EnumValues",
}
_LISTS = ("Directives", "Interfaces", "Fields", "Types", "EnumValues")


class TypeSystem:
    """Raises `BuiltinError` if the schema `tree` is invalid beside the `prelude`."""

    def __init__(self, prelude: Object, tree: Object) -> None:
        self.types: dict[str, Object] = {}
        self.directives: dict[str, Object] = {each["Name"]: each for each in prelude["Directives"]}
        self.roots: dict[str, str] = {}
        self._add_types([*prelude["Definitions"], *tree.get("Definitions", ())])
        self._extend_types(tree.get("Extensions", []))
        self._add_directives(tree.get("Directives", []))
        self._add_roots(tree.get("Schema", []), tree.get("SchemaExtension", []))
        built_in = {each["Name"] for each in prelude["Definitions"]}
        for name, definition in sorted(self.types.items()):
            if name not in built_in:
                _check_name(name)
            self._check_definition(definition)
        for name, directive in sorted(self.directives.items()):
            _check_name(name)
            self._check_arguments(directive, within=name)

    def _add_types(self, definitions: Array) -> None:
        for definition in definitions:
            if definition["Name"] in self.types:
                _refuse(f"Cannot redeclare type {definition['Name']}.")
            lists = {part: list(definition.get(part, ())) for part in _LISTS}
            self.types[definition["Name"]] = definition | lists

    def _extend_types(self, extensions: Array) -> None:
        for extension in extensions:
            name, kind = extension["Name"], extension["Kind"]
            if name not in self.types:
                self._add_types([{"Name": name, "Kind": kind}])
            base = self.types[name]
            if base["Kind"] != kind:
                _refuse(f"Cannot extend type {name}: it is a {base['Kind']}, not a {kind}.")
            for part in _LISTS:
                base[part] += extension.get(part, ())

    def _add_directives(self, directives: Array) -> None:
        built_in = set(self.directives)
        for directive in directives:
            name = directive["Name"]
            if name in self.directives and name not in built_in:
                _refuse(f"Cannot redeclare directive {name}.")
            self.directives[name] = directive

    def _add_roots(self, schemas: Array, extensions: Array) -> None:
        if len(schemas) > 1:
            _refuse("Cannot have multiple schema entry points.")
        if not schemas:
            names = ("Query", "Mutation", "Subscription")
            self.roots = {name.lower(): name for name in names if name in self.types}
        for schema in (*schemas, *extensions):
            self._check_directives(schema, "SCHEMA")
            for root in schema.get("OperationTypes", ()):
                self._kind(root["Type"])
                self.roots[root["Operation"]] = root["Type"]

    def _check_definition(self, definition: Object) -> None:
        check_time()
        name, kind = definition["Name"], definition["Kind"]
        is_input = kind == "INPUT_OBJECT"
        if kind not in _INPUT_KINDS + _OUTPUT_KINDS:
            _refuse(f'Type {name} has the unknown kind "{kind}".')
        if kind in _CONTENTS and not definition[_CONTENTS[kind]]:
            _refuse(f"{kind} {name} is empty.")
        for field in definition["Fields"]:
            self._check_member(field, _INPUT_KINDS if is_input else _OUTPUT_KINDS)
            self._check_arguments(field)
            location = "INPUT_FIELD_DEFINITION" if is_input else "FIELD_DEFINITION"
            self._check_directives(field, location)
        for field, count in Counter(each["Name"] for each in definition["Fields"]).items():
            if count > 1:
                _refuse(f"Field {name}.{field} can only be defined once.")
        for member in definition["Types"]:
            if self._kind(member) != "OBJECT":
                _refuse(f'{kind} type "{member}" must be OBJECT.')
        for interface in definition["Interfaces"]:
            self._check_implements(definition, interface)
        for value in definition["EnumValues"]:
            if value["Name"] in ("true", "false", "null"):
                _refuse(f"{kind} {name}: non-enum value {value['Name']}.")
            self._check_directives(value, "ENUM_VALUE")
        self._check_directives(definition, kind)

    def _check_member(self, member: Object, kinds: tuple[str, ...]) -> None:
        _check_name(member["Name"])
        declared = required(member, "Type")
        while not declared["NamedType"]:
            declared = required(declared, "Elem")
        if self._kind(declared["NamedType"]) not in kinds:
            _refuse(f"The type of {member['Name']} must be one of {', '.join(kinds)}.")

    def _check_arguments(self, owner: Object, within: str | None = None) -> None:
        for argument in owner.get("Arguments", ()):
            self._check_member(argument, _INPUT_KINDS)
            self._check_directives(argument, "ARGUMENT_DEFINITION", within)

    def _check_directives(self, owner: Object, location: str, within: str | None = None) -> None:
        for use in owner.get("Directives", ()):
            name = use["Name"]
            if name == within:
                _refuse(f"Directive {name} cannot refer to itself.")
            if name not in self.directives:
                _refuse(f"Undefined directive {name}.")
            if location not in self.directives[name].get("Locations", ()):
                _refuse(f"Directive {name} is not applicable on {location}.")
            declared, given = _arguments(self.directives[name]), _arguments(use)
            for unknown in sorted(given.keys() - declared.keys()):
                _refuse(f"Undefined argument {unknown} for directive {name}.")
            for argument in filter(_is_required, declared.values()):
                value = given.get(argument["Name"], {}).get("Value")
                if value is None or value["Kind"] == shapes.NULL:
                    _refuse(f"Argument {argument['Name']} for directive {name} cannot be null.")

    def _check_implements(self, definition: Object, interface: str) -> None:
        if self._kind(interface) != "INTERFACE":
            _refuse(f'"{interface}" is not an interface.')
        claim = f"For {definition['Name']} to implement {interface}"
        fields = {each["Name"]: each for each in definition["Fields"]}
        for wanted in self.types[interface]["Fields"]:
            field = fields.get(wanted["Name"])
            if field is None or not self._narrows(field["Type"], required(wanted, "Type")):
                _refuse(f"{claim} it must have a field {wanted['Name']} of a fitting type.")
            arguments = _arguments(field)
            for name, argument in _arguments(wanted).items():
                found = arguments.pop(name, None)
                if found is None or not _assignable(required(argument, "Type"), found["Type"]):
                    _refuse(f"{claim} the field {field['Name']} must have the same arguments.")
            if any(map(_is_required, arguments.values())):
                _refuse(f"{claim} any further argument of {field['Name']} must be optional.")
        for inherited in self.types[interface]["Interfaces"]:
            if inherited not in definition["Interfaces"]:
                _refuse(f"{claim} it must also implement {inherited}.")

    def _narrows(self, actual: Object, wanted: Object) -> bool:
        if wanted["NonNull"] and not actual["NonNull"]:
            return False
        name, wanted_name = actual["NamedType"], wanted["NamedType"]
        if not name or not wanted_name:
            return name == wanted_name and self._narrows(actual["Elem"], required(wanted, "Elem"))
        self._kind(wanted_name)
        return (
            name == wanted_name
            or name in self.types[wanted_name]["Types"]
            or wanted_name in self.types[name]["Interfaces"]
        )

    def _kind(self, name: str) -> str:
        if name not in self.types:
            _refuse(f"Undefined type {name}.")
        return str(self.types[name]["Kind"])


def _assignable(given: Object, wanted: Object) -> bool:
    if given["NamedType"] != wanted["NamedType"] or (wanted["NonNull"] and not given["NonNull"]):
        return False
    return bool(given["NamedType"]) or _assignable(required(given, "Elem"), wanted["Elem"])


def _arguments(owner: Object) -> dict[str, Object]:
    return {each["Name"]: each for each in owner.get("Arguments", ())}


def _is_required(argument: Object) -> bool:
    return required(argument, "Type")["NonNull"] and "DefaultValue" not in argument


def _check_name(name: str) -> None:
    if name.startswith("__"):
        _refuse(f'Name "{name}" is reserved for introspection.')


def _refuse(message: str) -> NoReturn:
    raise BuiltinError(f"invalid GraphQL schema: {message}")


def _int64_literal(node: gql.ValueNode) -> int:
    if isinstance(node, gql.IntValueNode) and int(node.value) in INT64:
        return int(node.value)
    raise gql.GraphQLError(f"Int cannot represent the value {gql.print_ast(node)}", node)


# OPA's `Int` has 64 bits, where the specification's has 32.
_INT64 = gql.GraphQLScalarType("Int64", coerce_input_value=int, coerce_input_literal=_int64_literal)
_INT64.name = "Int"  # the constructor refuses this name
_BUILT_IN = {**gql.specified_scalar_types, **gql.introspection_types, "Int": _INT64}


def executable_schema(system: TypeSystem) -> gql.GraphQLSchema:
    """The checked types as the schema that graphql-core validates queries against."""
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
