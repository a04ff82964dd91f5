"""Text that tells one configured identity from another, and is the same in every process."""

from dataclasses import fields, is_dataclass


def identity_of(credentials: object) -> str:
    """It holds the secrets too, so it is only for hashing."""
    if isinstance(credentials, tuple):
        return f"({','.join(map(identity_of, credentials))})"
    if not is_dataclass(credentials):
        return repr(credentials)
    compared = tuple(
        getattr(credentials, each.name) for each in fields(credentials) if each.compare
    )
    return type(credentials).__name__ + identity_of(compared)
