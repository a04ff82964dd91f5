"""The ways in which CEL fails."""


class CelError(Exception):
    """An expression does not compile, or its result is an error."""


class CelLimitError(Exception):
    """Regate cannot evaluate what the API server might, so no `failurePolicy` of CEL's applies."""
