"""The two ways in which a check fails outside the policy."""


class RefusedError(Exception):
    """A request that is not put to the policy. The message goes to the client."""


class ResultError(Exception):
    """A result that no gateway can act on. The message goes to the log."""
