"""graphql-core's nodes as the syntax trees that policies see."""

from typing import Any

from graphql.language import DocumentNode, Token, TokenKind, ast

from regate.compat.limits import check_time
from regate.rego.builtins.graphql import shapes
from regate.rego.builtins.graphql.shapes import pruned
from regate.rego.values import Array, Object

_SCALAR_KINDS = {
    ast.IntValueNode: shapes.INT,
    ast.FloatValueNode: shapes.FLOAT,
    ast.EnumValueNode: shapes.ENUM,
}


def query_tree(document: DocumentNode) -> Object:
    nodes: tuple[Any, ...] = document.definitions
    return pruned(
        Operations=[_operation(node) for node in nodes if node.kind == "operation_definition"],
        Fragments=[_fragment(node) for node in nodes if node.kind == "fragment_definition"],
    )


def schema_tree(document: Any) -> Object:
    def each(kind: type, convert: Any) -> Array:
        return [convert(node) for node in document.definitions if isinstance(node, kind)]

    return pruned(
        Schema=each(ast.SchemaDefinitionNode, _roots),
        SchemaExtension=each(ast.SchemaExtensionNode, _roots),
        Directives=each(ast.DirectiveDefinitionNode, _directive_definition),
        Definitions=each(ast.TypeDefinitionNode, _definition),
        Extensions=each(ast.TypeExtensionNode, _definition),
        Comment=_comments_before(document.loc.end_token),
    )


def _operation(node: Any) -> Object:
    is_shorthand = node.loc.start_token.kind is TokenKind.BRACE_L
    return pruned(
        Operation=node.operation.value,
        Name=node.name.value if node.name else "",
        VariableDefinitions=[_variable(each) for each in node.variable_definitions or ()],
        **_selecting(node) | ({"Comment": None} if is_shorthand else {}),
    )


def _fragment(node: Any) -> Object:
    return pruned(
        Name=node.name.value,
        VariableDefinition=[_variable(each) for each in node.variable_definitions or ()],
        TypeCondition=node.type_condition.name.value,
        **_selecting(node),
    )


def _selection(node: Any) -> Object:
    if isinstance(node, ast.FieldNode):
        alias, name = (node.alias or node.name).value, node.name.value
        return pruned(Alias=alias, Name=name, Arguments=_arguments(node), **_selecting(node))
    if isinstance(node, ast.FragmentSpreadNode):
        return pruned(Name=node.name.value, **_selecting(node))
    condition = node.type_condition.name.value if node.type_condition else ""
    return pruned(TypeCondition=condition, **_selecting(node))


def _selecting(node: Any) -> Object:
    inner = getattr(node, "selection_set", None)
    return {
        "SelectionSet": inner and list(map(_selection, inner.selections)),
        "Directives": _directives(node),
        "Comment": _comments(node),
    }


def _variable(node: Any) -> Object:
    name = node.variable.name.value
    return pruned(Variable=name, Used=False, Comment=_comments(node), **_typed(node))


def _typed(node: Any) -> Object:
    declared, default = getattr(node, "type", None), getattr(node, "default_value", None)
    return {
        "Type": declared and _type(declared),
        "DefaultValue": default and _value(default),
        "Directives": _directives(node),
    }


def _type(node: Any) -> Object:
    if isinstance(node, ast.NonNullTypeNode):
        return {**_type(node.type), "NonNull": True}
    if isinstance(node, ast.ListTypeNode):
        return {"NamedType": "", "Elem": _type(node.type), "NonNull": False}
    return {"NamedType": node.name.value, "NonNull": False}


def _directives(node: Any) -> Array:
    return [
        pruned(Name=each.name.value, Arguments=_arguments(each), Location="")
        for each in node.directives or ()
    ]


def _arguments(node: Any) -> Array:
    return [_named_value(each) for each in node.arguments or ()]


def _named_value(node: Any) -> Object:
    return pruned(Name=node.name.value, Value=_value(node.value), Comment=_comments(node))


def _value(node: Any) -> Object:
    raw, children = "", []
    match node:
        case ast.VariableNode():
            kind, raw = shapes.VARIABLE, node.name.value
        case ast.StringValueNode():
            kind, raw = shapes.BLOCK if node.block else shapes.STRING, node.value
        case ast.BooleanValueNode():
            kind, raw = shapes.BOOLEAN, "true" if node.value else "false"
        case ast.NullValueNode():
            kind, raw = shapes.NULL, "null"
        case ast.ListValueNode():
            kind, children = shapes.LIST, [{"Name": "", "Value": _value(v)} for v in node.values]
        case ast.ObjectValueNode():
            kind, children = shapes.OBJECT, list(map(_named_value, node.fields))
        case _:
            kind, raw = _SCALAR_KINDS[type(node)], node.value
    keeps_comment = kind in (shapes.LIST, shapes.OBJECT)
    comment = _comments(node) if keeps_comment else None
    return pruned(
        Kind=kind, Raw=raw, Children=children, ExpectedTypeHasDefault=False, Comment=comment
    )


def _roots(node: Any) -> Object:
    roots = [
        pruned(Operation=each.operation.value, Type=each.type.name.value, Comment=_comments(each))
        for each in node.operation_types or ()
    ]
    return pruned(OperationTypes=roots, **_block(node))


def _directive_definition(node: Any) -> Object:
    return pruned(
        Name=node.name.value,
        Arguments=_members(node, "arguments"),
        Locations=[each.value for each in node.locations],
        IsRepeatable=node.repeatable,
        **_described(node),
    )


def _definition(node: Any) -> Object:
    return pruned(
        Kind=node.kind.partition("_type_")[0].upper(),
        Name=node.name.value,
        BuiltIn=False,
        Interfaces=[each.name.value for each in getattr(node, "interfaces", None) or ()],
        Types=[each.name.value for each in getattr(node, "types", None) or ()],
        Fields=_members(node, "fields"),
        EnumValues=_members(node, "values"),
        **_block(node),
    )


def _members(node: Any, attribute: str) -> Array:
    return [
        pruned(
            Name=each.name.value,
            Arguments=_members(each, "arguments"),
            **_typed(each),
            **_described(each),
        )
        for each in getattr(node, attribute, None) or ()
    ]


def _block(node: Any) -> Object:
    end = node.loc.end_token
    return {
        "Directives": _directives(node),
        "EndOfDefinitionComment": _comments_before(end) if end.kind is TokenKind.BRACE_R else None,
        **_described(node),
    }


def _described(node: Any) -> Object:
    description = getattr(node, "description", None)
    if description is None:
        return {"Description": "", "AfterDescriptionComment": _comments(node)}
    following = description.loc.end_token.next
    while following.kind is TokenKind.COMMENT:
        following = following.next
    return {
        "Description": description.value,
        "BeforeDescriptionComment": _comments(node),
        "AfterDescriptionComment": _comments_before(following),
    }


def _comments(node: Any) -> Object:
    return _comments_before(node.loc.start_token)


def _comments_before(token: Token) -> Object:
    check_time()  # this runs for every node
    comments = []
    while token.prev and token.prev.kind is TokenKind.COMMENT:
        token = token.prev
        comments.append({"Value": f"#{token.value}"})
    return {"List": comments[::-1]} if comments else {}
