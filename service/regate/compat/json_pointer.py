"""JSON Pointer (RFC 6901), and OPA's dialect of it, in which a key is percent-encoded too."""

from urllib.parse import unquote


def unescape_key(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")


def escape_key(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def pointer_keys(pointer: str) -> list[str]:
    """What comes before the first slash is no key."""
    return [unescape_key(step) for step in pointer.split("/")[1:]]


def storage_keys(path: str) -> tuple[str, ...]:
    """The keys of a path in a patch of OPA's data. Slashes at either end are ignored."""
    steps = path.strip("/").split("/") if path.strip("/") else ()
    return tuple(unescape_key(unquote(step)) for step in steps)
