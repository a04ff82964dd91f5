"""The decision log."""

from dataclasses import dataclass

from regate.server.feature import Feature
from regate.server.options import repeated, switch, value
from regate.server.parsers import parse_count, parse_pause, parse_size


def parse_label(text: str) -> tuple[str, str]:
    name, has_value, label = text.partition("=")
    if not (name and has_value):
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, label


@dataclass(kw_only=True)
class DecisionLogging(Feature):
    decision_log: str | None = value(
        None, str, "FILE", "Append a JSON line for each decision. With -, to standard output."
    )
    decision_log_url: str | None = value(
        None, str, "URL", "Upload decisions to this endpoint of OPA's decision log API."
    )
    decision_log_token_file: str | None = value(
        None, str, "FILE", "A bearer token for the uploads."
    )
    decision_log_ca_cert: str | None = value(
        None, str, "FILE", "The authority that signed the collector's certificate."
    )
    decision_log_upload_size: int = value(
        "32KiB", parse_size, "SIZE", "The largest upload, after compression."
    )
    decision_log_min_delay: float = value(
        "1s", parse_pause, "DURATION", "The shortest pause between rounds of uploads."
    )
    decision_log_max_delay: float = value(
        "5s", parse_pause, "DURATION", "The longest pause between rounds of uploads."
    )
    decision_log_buffer_size: int = value(
        "64MiB", parse_size, "SIZE", "How much may wait in a buffer before records are dropped."
    )
    decision_log_max_rate: int | None = value(
        None, parse_count, "N", "Log at most this many decisions a second, and drop the rest."
    )
    decision_log_mask: str = value(
        "system/log/mask", str, "PATH", "The rule that says what to remove from a record."
    )
    decision_log_drop: str = value(
        "system/log/drop", str, "PATH", "The rule that says which decisions to leave out."
    )
    decision_log_default_masks: bool = switch(
        True, "Mask authorization headers, cookies and the data of Secrets."
    )
    decision_log_builtins: bool = switch(
        False, "Record the results of non-deterministic built-ins, for regate replay."
    )
    decision_log_label: tuple[tuple[str, str], ...] = repeated(
        "NAME=VALUE", "A label for every record.", parse_label
    )
