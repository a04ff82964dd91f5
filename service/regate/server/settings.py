"""Every setting of `regate serve`, in one table.

The field `max_batch` is the flag `--max-batch` and the variable `REGATE_MAX_BATCH`. Its default
is written as an operator would write it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from regate.fronts.addresses import Address, parse_address
from regate.rego.syntax.nodes import RegoVersion
from regate.server.parsers import one_of, parse_count, parse_pause, parse_size, parse_time_limit


@dataclass(frozen=True, slots=True, kw_only=True)
class Setting:
    help: str
    default: str | bool | None = None
    parse: Callable[[str], Any] = str
    metavar: str | None = None
    repeated: bool = False  # its value is a tuple


def _value(
    default: str | None, parse: Callable[[str], Any], metavar: str, help: str
) -> dict[str, Setting]:
    return {"setting": Setting(default=default, parse=parse, metavar=metavar, help=help)}


def _choice(default: str, choices: list[str], help: str) -> dict[str, Setting]:
    return _value(default, one_of(choices), f"[{'|'.join(choices)}]", help)


def _switch(default: bool, help: str) -> dict[str, Setting]:
    return {"setting": Setting(default=default, help=help)}


def _list(metavar: str, help: str) -> dict[str, Setting]:
    return {"setting": Setting(metavar=metavar, help=help, repeated=True)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    bundles: tuple[str, ...]

    # Listening
    grpc: Address = field(
        metadata=_value(
            "127.0.0.1:9191",
            parse_address,
            "ADDRESS",
            "Where to serve gRPC: HOST:PORT or unix:PATH.",
        )
    )
    shutdown_delay: float = field(
        metadata=_value(
            "0s",
            parse_pause,
            "DURATION",
            "How long to go on serving after SIGTERM, with health checks failing.",
        )
    )
    shutdown_grace: float = field(
        metadata=_value(
            "10s", parse_pause, "DURATION", "How long calls in flight then get to finish."
        )
    )

    # Policy
    engine: str = field(metadata=_choice("native", ["native", "regopy"], "What evaluates Rego."))
    v0_compatible: bool = field(
        metadata=_switch(False, "Read Rego as v0, unless a manifest says otherwise.")
    )
    v1_compatible: bool = field(
        metadata=_switch(False, "Read Rego as v1, unless a manifest says otherwise.")
    )
    reload: bool = field(metadata=_switch(True, "Follow changes to the bundles."))
    quiet_period: float = field(
        metadata=_value(
            "250ms",
            parse_pause,
            "DURATION",
            "How long bundles must stay unchanged before they are loaded.",
        )
    )
    builtins: tuple[str, ...] = field(
        metadata=_list("MODULE", "A Python module of custom built-ins to import.")
    )
    allow_host: tuple[str, ...] = field(
        metadata=_list(
            "HOST", "A host that policies may reach. With none given, they may reach any."
        )
    )
    allow_env: tuple[str, ...] = field(
        metadata=_list("NAME", "An environment variable that policies may read.")
    )

    # Limits
    max_request_size: int = field(
        metadata=_value("16MiB", parse_size, "SIZE", "The largest request.")
    )
    max_depth: int = field(
        metadata=_value("256", parse_count, "N", "The deepest nesting of an input.")
    )
    max_batch: int = field(
        metadata=_value("10000", parse_count, "N", "The most requests in a batch.")
    )
    max_items: int = field(
        metadata=_value(
            "10000000", parse_count, "N", "The most items in a collection that a decision builds."
        )
    )
    max_bundle_size: int = field(
        metadata=_value("1GiB", parse_size, "SIZE", "The largest bundle, unpacked.")
    )
    decision_timeout: float = field(
        metadata=_value("5s", parse_time_limit, "DURATION", "The longest that a decision may take.")
    )
    compute_threads: int = field(
        metadata=_value("4", parse_count, "N", "How many slow decisions run at once.")
    )
    wait_threads: int = field(
        metadata=_value(
            "32", parse_count, "N", "How many decisions may wait at once, as in http.send."
        )
    )

    # Logging
    log_level: str = field(
        metadata=_choice("info", ["debug", "info", "warning", "error"], "The least that is logged.")
    )
    log_format: str = field(
        metadata=_choice(
            "auto", ["auto", "json", "text"], "With auto, text on a terminal and JSON elsewhere."
        )
    )

    @property
    def rego_version(self) -> RegoVersion | None:
        # With both flags v0 wins, as in OPA.
        return 0 if self.v0_compatible else 1 if self.v1_compatible else None


SETTINGS: Mapping[str, Setting] = {
    each.name: each.metadata["setting"] for each in fields(Settings) if each.metadata
}
