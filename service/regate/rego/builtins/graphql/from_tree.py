"""A query's syntax tree, already conformed to its shape, as graphql-core's nodes."""

from typing import Any

from graphql.language import DocumentNode, OperationType, ast

from regate.rego.builtins.graphql import shapes
from regate.rego.errors import BuiltinError
from regate.rego.values import Object

_OPERATIONS = {"": OperationType.QUERY} | {each.value: each for each in OperationType}
_SCALAR_NODES: dict[int, Any] = {
    shapes.INT: ast.IntValueNode,
    shapes.FLOAT: ast.FloatValueNode,
    shapes.STRING: ast.StringValueNode,
    shapes.BLOCK: ast.StringValueNode,
    shapes.ENUM: ast.EnumValueNode,
}


def query_document(tree: Object) -> DocumentNode:
    operations = map(_operation, tree.get("Operations", ()))
    return DocumentNode(definitions=(*operations, *map(_fragment, tree.get("Fragments", ()))))


def required(tree: Object, field: str) -> Any:
    if field not in tree:
        raise BuiltinError(f"a node of a GraphQL syntax tree has no {field}")
    return tree[field]


def value_node(tree: Object) -> Any:
    kind, raw, children = tree["Kind"], tree["Raw"], tree.get("Children", ())
    match kind:
        case shapes.VARIABLE:
            return ast.VariableNode(name=_name(raw))
        case shapes.BOOLEAN:
            return ast.BooleanValueNode(value=raw == "true")
        case shapes.NULL:
            return ast.NullValueNode()
        case shapes.LIST:
            items = [value_node(required(child, "Value")) for child in children]
            return ast.ListValueNode(values=tuple(items))
        case shapes.OBJECT:
            return ast.ObjectValueNode(fields=_named_values(ast.ObjectFieldNode, children))
    if kind not in _SCALAR_NODES:
        raise BuiltinError("a value of a GraphQL syntax tree has an unknown Kind")
    return _SCALAR_NODES[kind](value=raw)


def _operation(tree: Object) -> ast.OperationDefinitionNode:
    if tree["Operation"] not in _OPERATIONS:
        raise BuiltinError(f'unknown operation type "{tree["Operation"]}"')
    return ast.OperationDefinitionNode(
        operation=_OPERATIONS[tree["Operation"]],
        name=_name(tree["Name"]) if tree["Name"] else None,
        variable_definitions=tuple(map(_variable, tree.get("VariableDefinitions", ()))),
        directives=_directives(tree),
        selection_set=_selections(tree),
    )


def _fragment(tree: Object) -> ast.FragmentDefinitionNode:
    return ast.FragmentDefinitionNode(
        name=_name(tree["Name"]),
        type_condition=ast.NamedTypeNode(name=_name(tree["TypeCondition"])),
        directives=_directives(tree),
        selection_set=_selections(tree),
    )


def _selections(tree: Object) -> ast.SelectionSetNode:
    return ast.SelectionSetNode(selections=tuple(map(_field, tree.get("SelectionSet", ()))))


def _field(tree: Object) -> ast.FieldNode:
    return ast.FieldNode(
        alias=_name(tree["Alias"]) if tree["Alias"] else None,
        name=_name(tree["Name"]),
        arguments=_named_values(ast.ArgumentNode, tree.get("Arguments", ())),
        directives=_directives(tree),
        selection_set=_selections(tree) if "SelectionSet" in tree else None,
    )


def _variable(tree: Object) -> ast.VariableDefinitionNode:
    return ast.VariableDefinitionNode(
        variable=ast.VariableNode(name=_name(tree["Variable"])),
        type=_type(required(tree, "Type")),
        default_value=value_node(tree["DefaultValue"]) if "DefaultValue" in tree else None,
        directives=_directives(tree),
    )


def _type(tree: Object) -> Any:
    node: Any
    if tree["NamedType"]:
        node = ast.NamedTypeNode(name=_name(tree["NamedType"]))
    else:
        node = ast.ListTypeNode(type=_type(required(tree, "Elem")))
    return ast.NonNullTypeNode(type=node) if tree["NonNull"] else node


def _directives(tree: Object) -> tuple[Any, ...]:
    return tuple(
        ast.DirectiveNode(
            name=_name(each["Name"]),
            arguments=_named_values(ast.ArgumentNode, each.get("Arguments", ())),
        )
        for each in tree.get("Directives", ())
    )


def _named_values(node: Any, trees: list[Object]) -> tuple[Any, ...]:
    return tuple(
        node(name=_name(each["Name"]), value=value_node(required(each, "Value"))) for each in trees
    )


def _name(text: str) -> ast.NameNode:
    return ast.NameNode(value=text)
