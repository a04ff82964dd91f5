"""A template's `K8sNativeValidation` code, and judging by it as the API server does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from regate.admission.cel.errors import CelError, CelLimitError
from regate.admission.model.errors import CheckError
from regate.admission.model.fields import Fields, read_fields
from regate.admission.model.requests import Request
from regate.bundles.resources import FieldPath, Resource
from regate.rego.values import Object, Value

if TYPE_CHECKING:
    from regate.admission.cel.compiler import Inputs, Program

RESERVED_VARIABLES = ("anyObject", "params")

_LONGEST_MESSAGE = 5 * 1024  # bytes, from a `messageExpression`
_OMITTED_IF_EMPTY = ("name", "namespace", "subResource", "requestSubResource")


class Named(Fields, frozen=True):
    name: str
    expression: str


class Validation(Fields, frozen=True):
    expression: str
    message: str = ""
    message_expression: str = ""


class CelSource(Fields, frozen=True):
    validations: Annotated[tuple[Validation, ...], msgspec.Meta(min_length=1)]
    variables: tuple[Named, ...] = ()
    match_condition: tuple[Named, ...] = ()  # Gatekeeper's spelling
    match_conditions: tuple[Named, ...] = ()  # Kubernetes'
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    generate_vap: Any = msgspec.field(default=None, name="generateVAP")


@dataclass(slots=True)
class Outcome:
    violations: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # for the `failurePolicy` to decide


@dataclass(frozen=True, slots=True)
class _Compiled:
    conditions: Sequence[tuple[str, "Program"]]
    validations: Sequence[tuple[Validation, "Program", "Program | None"]]


class Validator:
    """It compiles on first use, so a template that is only exported needs no CEL library."""

    def __init__(self, resource: Resource, path: FieldPath, source: Object) -> None:
        self._resource, self._path, self._source = resource, path, source
        self.reads_namespace = "namespaceObject" in str(source)
        self.ignores_errors = source.get("failurePolicy") == "Ignore"

    def compile(self) -> None:
        """Raises `RegoError`."""
        self._compiled  # noqa: B018

    def judge(self, values: Object, check_time: Callable[[], object]) -> Outcome:
        """`values` are from `request_values` and `constraint_values`. Raises `RegoError`."""
        compiled, outcome = self._compiled, Outcome()
        from regate.admission.cel.compiler import Inputs

        inputs = Inputs(values)

        def result_of(text: str, program: "Program") -> bool | str | None:
            check_time()
            try:
                return program.run(inputs)
            except CelError as error:
                shown = " ".join(text.split())
                outcome.errors.append(f"expression '{shown}' resulted in error: {error}")
                return True

        with _limits_as_failures():
            # A condition that is false outweighs an error in another.
            if any(result_of(*each) is False for each in compiled.conditions):
                return Outcome()
            for validation, program, message in () if outcome.errors else compiled.validations:
                if result_of(validation.expression, program) is not True:
                    outcome.violations.append(_message(validation, message, inputs))
        return outcome

    @cached_property
    def _compiled(self) -> _Compiled:
        source = read_fields(self._resource, self._path, self._source, CelSource)
        try:
            from regate.admission.cel.compiler import Compiler
        except ImportError as error:
            complaint = f"a template with only CEL needs cel-expr-python ({error})"
            raise self._resource.fault((), complaint, "run `pip install 'regate[cel]'`") from None
        compiler = Compiler()
        names = {*RESERVED_VARIABLES}
        for index, variable in enumerate(source.variables):
            with self._at("variables", index, "name"):
                if variable.name in names:
                    raise CelError("this name is taken")
            names.add(variable.name)
            with self._at("variables", index, "expression"):
                compiler.define(variable.name, variable.expression)

        def program(text: str, result: type[bool | str], *place: str | int) -> "Program":
            with self._at(*place):
                return compiler.program(text, result)

        spellings = {
            "matchCondition": source.match_condition,
            "matchConditions": source.match_conditions,
        }
        conditions = [
            (each.expression, program(each.expression, bool, key, index, "expression"))
            for key, listed in spellings.items()
            for index, each in enumerate(listed)
        ]
        validations = []
        for index, each in enumerate(source.validations):
            place, text = ("validations", index), each.message_expression
            test = program(each.expression, bool, *place, "expression")
            message = program(text, str, *place, "messageExpression") if text else None
            validations.append((each, test, message))
        return _Compiled(conditions, validations)

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except CelError as error:
            raise self._resource.fault((*self._path, *place), str(error)) from None


def request_values(request: Request) -> Object:
    """The part of a validator's input that every constraint shares. Raises `CheckError`."""
    review = request.review
    defaults = {
        "dryRun": False,
        "requestKind": review["kind"],
        "requestResource": review["resource"],
    }
    fields = {key: value for key, value in review.items() if value or key not in _OMITTED_IF_EMPTY}
    return _converted(
        {
            "object": None if request.operation == "DELETE" else request.object,
            "oldObject": request.object if request.operation == "DELETE" else request.old_object,
            "request": defaults | fields | {"object": None, "oldObject": None},
        }
    )


def constraint_values(constraint: Object, parameters: Value, namespace: Object | None) -> Object:
    """The rest of it. As in Gatekeeper, parameters that are absent are null."""
    spec = constraint.get("spec") or {}
    if parameters or spec.get("parameters") is not None:
        constraint = constraint | {"spec": spec | {"parameters": parameters}}
    else:
        parameters = None
    return _converted(
        {"params": constraint, "@parameters": parameters, "namespaceObject": namespace}
    )


def _converted(values: Object) -> Object:
    from regate.admission.cel.values import to_cel  # protobuf is slow to import

    with _limits_as_failures():
        converted: Object = to_cel(values)
    return converted


@contextmanager
def _limits_as_failures() -> Iterator[None]:
    try:
        yield
    except CelLimitError as error:
        raise CheckError(str(error)) from None
    except RecursionError:
        raise CheckError("the object is nested too deeply for CEL") from None


def _message(validation: Validation, program: "Program | None", inputs: "Inputs") -> str:
    with suppress(CelError, CelLimitError):
        if program and type(computed := program.run(inputs)) is str:
            text = computed.strip()
            if text and "\n" not in text and len(text.encode()) <= _LONGEST_MESSAGE:
                return text
    return validation.message.strip() or f"failed expression: {validation.expression.strip()}"
