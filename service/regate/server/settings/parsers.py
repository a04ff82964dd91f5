"""Reading a setting's text. Each parser raises `ValueError` with a message for the operator."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from regate.compat.filepath import compile_pattern
from regate.fronts.addresses import Address, parse_address
from regate.net.services import ServiceError, origin_of
from regate.rego.errors import RegoError
from regate.rego.paths import path_keys

_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
_BYTES |= {"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600}
_MOST_WORKERS = 256
_LONGEST_SECONDS = 365 * 24 * 3600


def parse_size(text: str) -> int:
    size = int(_with_unit(text, _BYTES, "a size, such as 65536, 512KiB or 16MiB"))
    if size < 1:
        raise ValueError("must be more than zero")
    return size


def parse_pause(text: str) -> float:
    seconds = _with_unit(text, _SECONDS, "a duration, such as 250ms, 5s or 1m")
    if seconds > _LONGEST_SECONDS:
        raise ValueError("must be a year at most")
    return seconds


def parse_time_limit(text: str) -> float:
    if not (seconds := parse_pause(text)):
        raise ValueError("must be more than zero")
    return seconds


def parse_count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is not a whole number above zero")
    return int(text)


def parse_patterns(text: str) -> str:
    """Globs of file names, with commas between them."""
    for pattern in text.split(","):
        compile_pattern(pattern)
    return text


def parse_decision_path(text: str) -> str:
    try:
        path_keys(text)
    except RegoError as error:
        raise ValueError(error.one_line()) from None
    return text


def parse_workers(text: str) -> int:
    if (count := parse_count(text)) > _MOST_WORKERS:
        raise ValueError(f"must be {_MOST_WORKERS} at most")
    return count


def parse_ratio(text: str) -> float:
    if not text.strip().replace(".", "", 1).isdecimal() or float(text) > 1:
        raise ValueError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def parse_number(text: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", text.strip().lower()):
        raise ValueError(f"{text!r} is not a number")
    return float(text)


def parse_gzip_level(text: str) -> int:
    if not re.fullmatch(r"\d", text.strip()):
        raise ValueError(f"{text!r} is not a number from 0 to 9")
    return int(text)


def parse_file_mode(text: str) -> int:
    if not re.fullmatch(r"0?[0-7]{3}", text.strip()):
        raise ValueError(f"{text!r} is not a mode in octal, such as 660")
    return int(text, 8)


def parse_address_or_off(text: str) -> Address | None:
    return None if text.strip().lower() == "off" else parse_address(text.removeprefix("grpc://"))


def parse_cipher(text: str) -> str:
    if not re.fullmatch(r"TLS_[A-Z0-9_]+", text):
        raise ValueError(f"{text!r} is not the IANA name of a cipher suite")
    return text


def parse_host_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]+", text):
        raise ValueError(f"{text!r} is not a host name: give it with no scheme, port or wildcard")
    return text


def parse_http_url(text: str) -> str:
    with suppress(ServiceError):
        if origin_of(text)[0] in ("http", "https"):
            return text
    raise ValueError("expected an http:// or https:// URL")


def parse_endpoint(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme in ("grpc", "grpcs") and parts.hostname:
        return text
    has_path = urlsplit(parse_http_url(text)).path.strip("/")
    return text if has_path else parts._replace(path="/v1/traces").geturl()


def parse_digest(text: str) -> str:
    if not (found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text.strip().lower())):
        raise ValueError(f"{text!r} is not a digest such as `regate digest` prints")
    return f"sha256:{found[1]}"


def parse_label(text: str) -> tuple[str, str]:
    name, has_value, label = text.partition("=")
    if not (name and has_value):
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, label


def parse_https_url(text: str) -> str:
    if not parse_http_url(text).startswith("https://"):
        raise ValueError("the API server calls only https:// URLs")
    return text


def parse_limit(text: str) -> int:
    return 0 if text == "0" else parse_count(text)


def parse_object_name(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"([a-z0-9][-a-z0-9]*)/([a-z0-9][-.a-z0-9]*)", text)):
        raise ValueError("expected NAMESPACE/NAME, in lower case")
    return match[1], match[2]


def parse_namespace_glob(text: str) -> str:
    if not re.fullmatch(r"(\*[-a-z0-9]*|[a-z0-9][-a-z0-9]{0,62})(?:\*|(?<!-))", text):
        raise ValueError("is no namespace's name, with a * at either end or none")
    return text


def parse_webhook_timeout(text: str) -> int:
    if (seconds := parse_pause(text)) not in range(1, 31):
        raise ValueError("must be whole seconds, from 1s to 30s")
    return int(seconds)


def one_of(choices: Sequence[str]) -> Callable[[str], str]:
    by_lower_case = {each.lower(): each for each in choices}

    def parse(text: str) -> str:
        if not (choice := by_lower_case.get(text.strip().lower())):
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return choice

    return parse


def _with_unit(text: str, units: Mapping[str, float], wanted: str) -> float:
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not found or found[2] not in units:
        raise ValueError(f"{text!r} is not {wanted}")
    return float(found[1]) * units[found[2]]
