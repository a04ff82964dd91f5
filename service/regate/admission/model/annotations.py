"""A template's `regate.dev/` annotations."""

import msgspec

from regate.admission.model.fields import Fields
from regate.admission.model.matching import Kinds
from regate.bundles.resources import FieldPath, Resource
from regate.kube.objects import object_at
from regate.rego.errors import suggestion

ANNOTATIONS: FieldPath = ("metadata", "annotations")
PACKAGE = "regate.dev/package"
FRESH_INVENTORY = "regate.dev/fresh-inventory"
_DEFAULT_MATCH = "regate.dev/default-match"
_ERRORS_COUNT = "regate.dev/errors-count"
_KNOWN = (PACKAGE, FRESH_INVENTORY, _DEFAULT_MATCH, _ERRORS_COUNT)


class DefaultMatch(Fields, frozen=True):
    kinds: tuple[Kinds, ...] = ()
    skip_teardown: bool = False


class Annotations(msgspec.Struct, frozen=True, kw_only=True):
    fresh_inventory: bool
    default_match: DefaultMatch  # for a constraint that names no kinds
    errors_count: bool  # `failurePolicy: Ignore` passes over nothing but the `failure` rule


def read_annotations(resource: Resource) -> Annotations:
    written = object_at(resource.value, "metadata", "annotations")
    for key in written:
        if key.startswith("regate.dev/") and key not in _KNOWN:
            raise resource.fault((*ANNOTATIONS, key), "unknown annotation", suggestion(key, _KNOWN))

    def flag(key: str) -> bool:
        if (text := str(written.get(key, "false")).lower()) not in ("true", "false"):
            raise resource.fault((*ANNOTATIONS, key), 'it is "true" or "false"')
        return text == "true"

    try:
        match = msgspec.json.decode(str(written.get(_DEFAULT_MATCH, "{}")), type=DefaultMatch)
    except msgspec.DecodeError as error:
        raise resource.fault((*ANNOTATIONS, _DEFAULT_MATCH), str(error)) from None
    return Annotations(
        fresh_inventory=flag(FRESH_INVENTORY), default_match=match, errors_count=flag(_ERRORS_COUNT)
    )
