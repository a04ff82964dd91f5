"""`assign.externalData`. A placeholder stands in the object until the mutators have settled.

That way a Provider gets one request for all its keys, and none for a value that is overwritten.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from regate.admission.model.errors import CheckError
from regate.admission.model.fields import Fields, NonEmpty
from regate.admission.model.requests import Request
from regate.rego.values import UNDEFINED, Object, Value, type_name

# A placeholder is the value of this key in an object, so that editing can compare it as JSON.
_KEY = "placeholder"


class ExternalData(Fields, frozen=True):
    provider: NonEmpty
    data_source: Literal["ValueAtLocation", "Username"] = "ValueAtLocation"
    failure_policy: Literal["Fail", "Ignore", "UseDefault"] = "Fail"
    default: str = ""

    def __post_init__(self) -> None:
        if self.failure_policy == "UseDefault" and not self.default:
            raise ValueError("`UseDefault` needs a `default`")

    def place(self, mutator: tuple[str, str], request: Request, old: Value) -> Object:
        if earlier := _placeholder_in(old):
            old = earlier.old
        if old is not UNDEFINED and type(old) is not str:
            raise CheckError("the value at its `location` is not a string")
        if self.data_source == "Username":
            key = request.user.get("username") or ""
        else:
            key = "" if old is UNDEFINED else old
        return {_KEY: Placeholder(mutator, self, key, key if old is UNDEFINED else old)}


@dataclass(frozen=True, slots=True)
class Placeholder:
    mutator: tuple[str, str]  # its kind and name
    source: ExternalData
    key: str  # to ask the Provider for
    old: str  # what `failurePolicy: Ignore` leaves

    @property
    def fallback(self) -> str:
        return self.source.default if self.source.failure_policy == "UseDefault" else self.old

    def value_in(self, result: Object) -> str:
        """From what `external_data` would give. Raises `CheckError`."""
        reason = result["system_error"] or dict(result["errors"]).get(self.key)
        value = dict(result["responses"]).get(self.key, UNDEFINED)
        if not reason and type(value) is str:
            return value
        found = "no value" if value is UNDEFINED else f"a value of type {type_name(value)}"
        reason = reason or f"it gave {found} for {self.key!r}, and a string is needed"
        raise CheckError(f"the Provider {self.source.provider} failed: {reason}")


def placeholders_in(value: Value) -> Iterator[Placeholder]:
    if found := _placeholder_in(value):
        yield found
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from placeholders_in(item)


def filled(value: Value, texts: Mapping[Placeholder, str]) -> Value:
    if found := _placeholder_in(value):
        return texts[found]
    if type(value) is dict:
        return {key: filled(item, texts) for key, item in value.items()}
    return [filled(item, texts) for item in value] if type(value) is list else value


def _placeholder_in(value: Value) -> Placeholder | None:
    found = value.get(_KEY) if type(value) is dict else None
    return found if isinstance(found, Placeholder) else None
