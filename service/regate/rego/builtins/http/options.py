"""The object that a policy gives `http.send`, checked and read."""

import re
from dataclasses import dataclass

from regate.compat.numbers import INT64
from regate.compat.time.durations import parse_duration
from regate.compat.time.instants import SECOND
from regate.rego.errors import BuiltinError, OperandError, unsupported
from regate.rego.runtime.host import Host, HttpRequest, PemSource, TlsOptions
from regate.rego.values import (
    NUMBER_TYPES,
    Object,
    Value,
    quote,
    rego_text,
    sorted_items,
    string_bytes,
    type_name,
)
from regate.rego.values.json_text import json_text, string_keyed

_PEM_OPTIONS = ("tls_ca_cert", "tls_client_cert", "tls_client_key")
_REQUIRED = frozenset({"method", "url"})
_KNOWN = frozenset(
    {
        *_REQUIRED,
        *("headers", "body", "raw_body", "timeout", "enable_redirect", "max_retry_attempts"),
        *("raise_error", "force_json_decode", "force_yaml_decode"),
        *("cache", "force_cache", "force_cache_duration_seconds"),
        *("caching_mode", "cache_ignored_headers"),
        *("tls_use_system_certs", "tls_insecure_skip_verify", "tls_server_name"),
        *(name + source for name in _PEM_OPTIONS for source in ("", "_file", "_env_variable")),
    }
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    request: HttpRequest
    timeout: float  # seconds for each attempt
    retries: int
    force_json: bool
    force_yaml: bool
    wants_cache: bool
    shares_cache: bool  # with other decisions
    forced_lifetime: int  # seconds, or 0 to go by the response's headers


def check_option_names(options: Object) -> None:
    if unknown := options.keys() - _KNOWN:
        raise OperandError(1, f"invalid request parameters(s): {rego_text(frozenset(unknown))}")
    if missing := _REQUIRED.difference(options):
        raise OperandError(1, f"missing required request parameters(s): {rego_text(missing)}")


def cache_key(options: Object) -> str:
    """Equal for requests that differ only in the headers that they say to ignore."""
    kept = dict(options)
    ignored = kept.pop("cache_ignored_headers", None)
    if ignored is not None and type(headers := kept.get("headers")) is dict:
        is_collection = type(ignored) in (list, frozenset)
        if not is_collection or any(type(name) is not str for name in ignored):
            raise BuiltinError("cache_ignored_headers must be an array of strings")
        kept["headers"] = {name: headers[name] for name in headers.keys() - ignored}
    return rego_text(kept)


def read_call(options: Object, host: Host) -> Call:
    is_forced = flag(options, "force_cache")
    wants_cache = flag(options, "cache") or is_forced
    # OPA passes over a mode that it does not know, and then keeps nothing between decisions.
    is_known_mode = options.get("caching_mode", "serialized") in ("serialized", "deserialized")
    return Call(
        forced_lifetime=_forced_lifetime(options) if is_forced else 0,
        request=_request(options),
        timeout=_timeout(options["timeout"] if "timeout" in options else _default_timeout(host)),
        retries=_retries(options.get("max_retry_attempts", 0)),
        force_json=flag(options, "force_json_decode"),
        force_yaml=flag(options, "force_yaml_decode"),
        wants_cache=wants_cache,
        shares_cache=wants_cache and is_known_mode,
    )


def flag(options: Object, name: str, *, default: bool = False) -> bool:
    value = options.get(name, default)
    if type(value) is not bool:
        raise BuiltinError(f'invalid value for "{name}" field')
    return value


def _switch(options: Object, name: str) -> bool:
    """A flag that OPA also accepts as 0 or 1."""
    value = options.get(name)
    return bool(value) if type(value) is int and value in (0, 1) else flag(options, name)


def _text(options: Object, name: str) -> str:
    value = options.get(name, "")
    if type(value) is not str:
        raise BuiltinError(f'"{name}" must be a string')
    return value.strip('"')  # as OPA does, even to `raw_body`


def _request(options: Object) -> HttpRequest:
    has_json = "body" in options and "raw_body" not in options
    headers = _headers(options.get("headers", {}))
    ca_cert, client_cert, client_key = (_pem_source(options, name) for name in _PEM_OPTIONS)
    return HttpRequest(
        method=_text(options, "method").upper() or "GET",
        url=_text(options, "url"),
        headers=headers,
        body=string_bytes(json_text(options["body"]) if has_json else _text(options, "raw_body")),
        follow_redirects=_switch(options, "enable_redirect"),
        tls=TlsOptions(
            ca_cert=ca_cert,
            client_cert=client_cert,
            client_key=client_key,
            use_system_certs=_switch(options, "tls_use_system_certs"),
            insecure_skip_verify=_switch(options, "tls_insecure_skip_verify"),
            server_name=_text(options, "tls_server_name") or headers.get("Host", ""),
        ),
    )


def _pem_source(options: Object, name: str) -> PemSource:
    return PemSource(
        text=_text(options, name),
        file=_text(options, f"{name}_file"),
        env_variable=_text(options, f"{name}_env_variable"),
    )


def _headers(given: Value) -> dict[str, str]:
    if type(given) is not dict:
        raise BuiltinError("invalid type for headers key")
    headers = {}
    for name, value in sorted_items(string_keyed(given)):
        if type(value) is not str:
            raise BuiltinError(f"invalid type for headers value of {quote(name)}")
        headers["-".join(map(str.capitalize, name.split("-"))) if name.isascii() else name] = value
    return headers


def _default_timeout(host: Host) -> int:
    try:
        return parse_duration(host.send_timeout or "5s")
    except BuiltinError as error:  # OPA refuses to start
        raise unsupported(f"invalid value for HTTP_SEND_TIMEOUT: {error}") from None


def _timeout(value: Value) -> float:
    if type(value) is str:
        try:
            is_count = re.fullmatch("[-+]?[0-9]{1,19}", value) and int(value) in INT64
            ns = int(value) if is_count else parse_duration(value)
        except BuiltinError as error:
            raise BuiltinError(f"invalid timeout value {quote(value)}: {error}") from None
    elif type(value) not in NUMBER_TYPES:
        complaint = f"'timeout' must be one of {{string, number}} but got {type_name(value)}"
        raise OperandError(1, complaint)
    elif type(value) is not int or value not in INT64:
        raise BuiltinError(f"invalid timeout number value {rego_text(value)}, must be int64")
    else:
        ns = value
    return ns / SECOND if ns > 0 else float("inf")


def _retries(value: Value) -> int:
    if type(value) is not int or value < 0:
        raise BuiltinError(f'invalid value {rego_text(value)} for field "max_retry_attempts"')
    return value


def _forced_lifetime(options: Object) -> int:
    name = "force_cache_duration_seconds"
    if name not in options:
        raise BuiltinError(f"'force_cache' set but '{name}' parameter is missing")
    seconds = options[name]
    if type(seconds) is not int or not -(2**31) <= seconds < 2**31:
        raise BuiltinError(f'invalid value {rego_text(seconds)} for field "{name}"')
    return max(seconds, 0)
