"""Answers a candidate's non-deterministic calls from the past, and never from the network."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

import msgspec

from regate.rego.runtime.host import Host
from regate.rego.values import Value
from regate.rego.values.json_codec import decode_json
from regate.replay.errors import UnrecordedCallError, UnreliableError
from regate.replay.masked_values import Hidden, Keys, as_logged, with_secrets_hidden
from regate.telemetry.log.records import CALLS, NotRecordedError, Record, call_key, has_placeholder

# Gives what a call gave in the past, or raises `NotRecordedError`.
Recall: TypeAlias = Callable[[str, Sequence[Value]], Value]

# Given the time, their operands settle these. Any other might reach out, so it is never run.
OF_THE_CLOCK = frozenset(
    {
        "time.now_ns",
        "io.jwt.decode_verify",
        "crypto.x509.parse_and_verify_certificates",
        "crypto.x509.parse_and_verify_certificates_with_options",
    }
)
_LONGEST_REMEMBERED = 16 << 10  # bytes of operands


def answer_call(
    recall: Recall, name: str, operands: Sequence[Value], call: Callable[[], Value]
) -> Value:
    """With its first argument given, an `Options.around_nondeterministic`."""
    if name == "internal.print":
        return True
    try:
        return recall(name, operands)
    except NotRecordedError:
        if name not in OF_THE_CLOCK or any(type(each) is Hidden for each in operands):
            raise UnrecordedCallError(name) from None
    return call()


def logged_result(
    record: Record, masked: Sequence[Keys], name: str, operands: Sequence[Value]
) -> Value:
    """With its first two arguments given, a `Recall`. `masked` has places in the record's calls."""
    try:
        result = _look_up(record, name, operands)
    except ValueError:
        raise UnreliableError(f"the recorded calls of {name} are malformed") from None
    except NotRecordedError:
        if () in masked and name not in OF_THE_CLOCK:
            raise UnreliableError(f"the recorded result of {name} is masked") from None
        raise
    if not masked or not (places := [keys for keys in masked if keys[:1] in ((), (name,))]):
        return result
    if record.is_from_regate and places == [(name,)] and has_placeholder(str(result)):
        return with_secrets_hidden(result, (CALLS, name))
    raise UnreliableError(f"the recorded result of {name} is masked")


def as_host_gives(host: Host, name: str, operands: Sequence[Value], recorded: Value) -> Value:
    """OPA shows a policy its whole environment and configuration, and `serve` does not."""
    if host.shows_all_env:
        return recorded
    if name == "opa.runtime" and type(recorded) is dict and type(recorded.get("env")) is dict:
        shown = {key: text for key, text in recorded["env"].items() if key in host.allowed_env}
        return host.runtime | {"env": shown}
    options = operands[0] if name == "http.send" and type(operands[0]) is dict else {}
    for key, variable in options.items():
        if str(key).endswith("_env_variable") and variable not in list(host.allowed_env):
            raise UnreliableError(f"http.send needs the variable {variable}, which is withheld")
    return recorded


def _look_up(record: Record, name: str, operands: Sequence[Value]) -> Value:
    """Most records make the same calls, since tokens are placeholders, so keys are remembered."""
    results: Mapping[str, Value] = record.fields.get(CALLS, {}).get(name, {})
    if results and record.is_from_regate and "set_calls" not in record.fields["regate"]:
        try:
            text = _encode(operands)
            if len(text) < _LONGEST_REMEMBERED:
                return results[_remembered_key(name, text)]
        except (KeyError, TypeError, ValueError):
            pass
    return record.call_result(name, as_logged(operands))


def _placeholders(value: object) -> str:
    if type(value) is not Hidden or value.text is None:
        raise TypeError
    return value.text


_encode = msgspec.json.Encoder(enc_hook=_placeholders).encode


@lru_cache(256)
def _remembered_key(name: str, operands: bytes) -> str:
    return call_key(name, decode_json(operands))
