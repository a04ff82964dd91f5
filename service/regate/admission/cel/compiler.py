"""Checks, rewrites and runs expressions. Importing this raises `ImportError` without the extra."""

import re
from collections.abc import Mapping
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.message import DecodeError

from regate.admission.cel import addresses, lists, quantities, strings, urls, versions  # noqa: F401
from regate.admission.cel.errors import CelError, CelLimitError
from regate.admission.cel.messages import MESSAGES, OPAQUE_TYPES, PACKAGE, POOL
from regate.admission.cel.registry import OVERLOADS, dispatch
from regate.admission.cel.rewriting import DISPATCH, Expr, Rewriter, ident, in_block

INPUTS = ("object", "oldObject", "request", "params", "namespaceObject")
PARAMETERS = "@parameters"  # the input behind `variables.params`

# The API server's, at its versions.
_EXTENSIONS = (
    "{name: optional}, {name: strings, version: 2}, {name: sets}, {name: lists}, "
    "{name: two-var-comprehensions}"
)
_TYPES: dict[Any, cel.Type] = {
    bool: cel.Type.BOOL,
    int: cel.Type.INT,
    float: cel.Type.DOUBLE,
    str: cel.Type.STRING,
    list: cel.Type.LIST,
    dict: cel.Type.MAP,
    Any: cel.Type.DYN,
}
_THE_LIBRARYS_OWN = ("indexOf", "lastIndexOf", "cel.@mapInsert")  # which cannot be declared again
_COMPLAINT = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*)")
# The library's checker refuses these, though the API server's does not, and they do run.
_ALLOWED = re.compile(
    r"found no matching overload for ("
    r"'_[<>]=?_' applied to '\((int|uint|double), (int|uint|double)\)'"
    r"|'(indexOf|lastIndexOf)' applied to '\((list|dyn)"
    rf"|'string' applied to '\({PACKAGE}\.(IP|CIDR)\))"
)
_LACKING = re.compile(r"undeclared reference to '(authorizer|format|unwrapOpt|unwrap)\b")
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_ANY_OBJECT = "request.operation == 'DELETE' && object == null ? oldObject : object"


def _type(kind: Any) -> cel.Type:
    return cel.Type(f"{PACKAGE}.{kind.__name__}") if kind.__name__ in OPAQUE_TYPES else _TYPES[kind]


def _environment(extensions: str, functions: list[cel.FunctionDecl]) -> cel.Env:
    config = cel.NewEnvConfigFromYaml(f"extensions: [{extensions}]")
    variables = dict.fromkeys((*INPUTS, "variables", PARAMETERS), cel.Type.DYN)
    return cel.NewEnv(POOL, config=config, variables=variables, functions=functions)


def _declaration(name: str) -> cel.FunctionDecl:
    overloads = [
        cel.Overload(f"{name}_{n}", _type(e.result), [*map(_type, e.operands)], e.is_method)
        for n, e in enumerate(OVERLOADS[name])
    ]
    return cel.FunctionDecl(name, overloads)


_CHECKER = _environment(
    _EXTENSIONS, [_declaration(name) for name in OVERLOADS if name not in _THE_LIBRARYS_OWN]
)
_DISPATCH = cel.Overload(DISPATCH, cel.Type.DYN, [cel.Type.LIST], impl=dispatch)
_RUNTIME = _environment(
    f"{_EXTENSIONS}, {{name: bindings}}", [cel.FunctionDecl(DISPATCH, [_DISPATCH])]
)


def _parse(text: str) -> Expr:
    packed = Packed.FromString(_RUNTIME.compile(text, disable_check=True).serialize())
    return MESSAGES["ParsedExpr"].FromString(packed.value).expr


class Inputs:
    """The values of `INPUTS` and `PARAMETERS`, already converted by `to_cel`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.activation = _RUNTIME.Activation(values)


class Program:
    def __init__(self, tree: Expr) -> None:
        parsed = MESSAGES["ParsedExpr"](expr=tree).SerializeToString()
        packed = Packed(type_url="type.googleapis.com/cel.expr.ParsedExpr", value=parsed)
        self._expression = _RUNTIME.deserialize(packed.SerializeToString())
        # The library plans on the first run, which must not be left to a request or a thread.
        self._expression.eval(data={})

    def run(self, inputs: Inputs) -> bool | str | None:
        """None for a result of any other type. Raises `CelError` and `CelLimitError`."""
        try:
            result = self._expression.eval(inputs.activation)
        except RuntimeError as error:
            reason = _STATUS.sub("", str(error))
            if "Iteration budget" in reason:
                reason = "an expression passed the limit of 10,000 steps of its loops"
            raise CelLimitError(reason) from None
        try:
            if (kind := result.type()) == cel.Type.ERROR:
                raise CelError(_STATUS.sub("", result.value()))
            return result.value() if kind in (cel.Type.BOOL, cel.Type.STRING) else None
        except RuntimeError:  # an optional has no form in Python
            return None


class Compiler:
    """For one template. Its methods raise `CelError`."""

    def __init__(self) -> None:
        self._slots = {"anyObject": 0, "params": 1}
        self._variables = [_parse(_ANY_OBJECT), ident(PARAMETERS)]
        self._rewriter = Rewriter(_parse, self._slots)

    def define(self, name: str, text: str) -> None:
        """Adds a variable, for the expressions that follow."""
        self._variables.append(self._tree(text, None))
        self._slots[name] = len(self._variables) - 1

    def program(self, text: str, result: type[bool | str]) -> Program:
        try:
            return Program(in_block(self._variables, self._tree(text, _TYPES[result])))
        except (RuntimeError, DecodeError) as error:
            raise CelError(f"Regate cannot run it: {_STATUS.sub('', str(error))}") from None

    def _tree(self, text: str, result: cel.Type | None) -> Expr:
        if "\0" in text:
            raise CelError("write a NUL character as \\x00")
        _check(text, result)
        try:
            tree = _parse(text)
            self._rewriter.rewrite(tree)
        except (RuntimeError, DecodeError):
            raise CelError("it is nested too deeply: move a part of it to a variable") from None
        return tree


def _check(text: str, result: cel.Type | None) -> None:
    try:
        checked = _CHECKER.compile(text)
    except RuntimeError as error:
        complaints = _COMPLAINT.findall(str(error))
        if lacking := _LACKING.search(str(error)):
            raise CelError(f"Regate does not support `{lacking[1]}`") from None
        for line, column, complaint in complaints:
            if not _ALLOWED.match(complaint):
                complaint = complaint.replace(" (in container '')", "")
                raise CelError(f"{complaint}, at {line}:{column} of the expression") from None
        if not complaints:
            raise CelError(_STATUS.sub("", str(error))) from None
        return
    if result and checked.return_type() not in (result, cel.Type.DYN):
        raise CelError(f"its result must be of type {result.name().lower()}")
