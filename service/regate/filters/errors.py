"""Why there is no filter."""

from regate.rego.errors import RegoError
from regate.rego.location import NOWHERE, Location

# The first two are OPA's.
FRAGMENT_ERROR = "pe_fragment_error"
INVALID_UNKNOWN = "invalid_unknown"
INVALID_MASK_RULE = "invalid_mask_rule"


def untranslatable(message: str, location: Location, hint: str) -> RegoError:
    return RegoError(FRAGMENT_ERROR, message, None if location is NOWHERE else location, hint)
