"""How the functions of `compat` fail. To report any failure, catch `CompatError`."""


class CompatError(Exception):
    code = "eval_builtin_error"  # under which OPA reports the failure of a built-in


class GoError(CompatError):
    """Go returns an error for these arguments too. Rego knows this class as `BuiltinError`."""


class UnsupportedError(CompatError):
    """Go has an answer and Regate has none, so the arguments must not be taken for invalid."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class TooLargeError(UnsupportedError):
    """The answer would take more time or memory than Regate allows."""

    code = "eval_limit_error"
