"""The shape of the syntax trees that policies see, which is that of the gqlparser library."""

from typing import Any

from regate.compat.limits import paced
from regate.rego.errors import BuiltinError
from regate.rego.values import Object, Value, type_name

VARIABLE, INT, FLOAT, STRING, BLOCK, BOOLEAN, NULL, ENUM, LIST, OBJECT = range(10)

_COMMENTED = {"Comment": "Comments"}
_DIRECTED = {"Directives": ["Directive"]}
_DESCRIBED = {
    "Description": str,
    "BeforeDescriptionComment": "Comments",
    "AfterDescriptionComment": "Comments",
}
_BLOCK = {**_DESCRIBED, **_DIRECTED, "EndOfDefinitionComment": "Comments"}
_SELECTING = {"Name": str, "SelectionSet": ["Field"], **_DIRECTED, **_COMMENTED}
_TYPED = {"Type": "Type", "DefaultValue": "Value", **_DIRECTED}

# A field holds a scalar type, a shape's name, or a list of either.
_SHAPES: dict[str, dict[str, Any]] = {
    "Comments": {"List": ["Comment"]},
    "Comment": {"Value": str},
    "Type": {"NamedType": str, "Elem": "Type", "NonNull": bool},
    "Value": {
        "Kind": int,
        "Raw": str,
        "Children": ["Argument"],
        "ExpectedTypeHasDefault": bool,
        **_COMMENTED,
    },
    "Argument": {"Name": str, "Value": "Value", **_COMMENTED},
    "Directive": {"Name": str, "Arguments": ["Argument"], "Location": str},
    "Query": {"Operations": ["Operation"], "Fragments": ["Fragment"], **_COMMENTED},
    "Operation": {"Operation": str, "VariableDefinitions": ["Variable"], **_SELECTING},
    "Fragment": {"TypeCondition": str, "VariableDefinition": ["Variable"], **_SELECTING},
    "Variable": {"Variable": str, "Used": bool, **_TYPED, **_COMMENTED},
    # OPA reads every selection of a tree back as a field, fragment spreads included.
    "Field": {"Alias": str, "Arguments": ["Argument"], **_SELECTING},
    "Schema": {
        "Schema": ["Roots"],
        "SchemaExtension": ["Roots"],
        "Directives": ["DirectiveDefinition"],
        "Definitions": ["Definition"],
        "Extensions": ["Definition"],
        **_COMMENTED,
    },
    "Roots": {"OperationTypes": ["Root"], **_BLOCK},
    "Root": {"Operation": str, "Type": str, **_COMMENTED},
    "DirectiveDefinition": {
        "Name": str,
        "Arguments": ["Member"],
        "Locations": [str],
        "IsRepeatable": bool,
        **_DESCRIBED,
    },
    "Definition": {
        "Kind": str,
        "Name": str,
        "BuiltIn": bool,
        "Interfaces": [str],
        "Fields": ["Member"],
        "Types": [str],
        "EnumValues": ["Member"],
        **_BLOCK,
    },
    "Member": {"Name": str, "Arguments": ["Member"], **_TYPED, **_DESCRIBED},
}


def pruned(**fields: Value) -> Object:
    """A node without its absent and empty parts."""
    return {name: part for name, part in fields.items() if part not in (None, [], {})}


def conform(value: Value, shape: Any, path: str = "document") -> Value:
    """A tree from a policy as Go decodes it: keys in any case, and zero for a missing scalar."""
    if value is None:
        return shape() if isinstance(shape, type) else None
    if isinstance(shape, str) and type(value) is dict:
        given = {key.lower(): part for key, part in paced(value.items()) if type(key) is str}
        fields = _SHAPES[shape].items()
        return pruned(**{name: conform(given.get(name.lower()), of, name) for name, of in fields})
    if isinstance(shape, list) and type(value) is list:
        items = [conform(item, shape[0], path) for item in paced(value)]
        return [item for item in items if item is not None]
    if type(value) is shape:
        return value
    raise BuiltinError(f"cannot unmarshal {type_name(value)} into {path} of a GraphQL syntax tree")
