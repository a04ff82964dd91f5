"""Warnings of what a policy relies on OPA for, and does not get here."""

from collections.abc import Iterable, Iterator, Sequence

from regate.rego.analysis.environment import RuntimeRead, runtime_reads
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import constant_prefix
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.location import Location
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Body, Ref, Rule
from regate.rego.syntax.tree import walk
from regate.rego.values import Value, rego_text

WITHHELD_WARNING = "rego_withheld_warning"
SYSTEM_PACKAGE_WARNING = "rego_system_package_warning"
CONVENTION_WARNING = "rego_convention_warning"

_AS_OPA = "`regate run` and `regate serve --opa-conventions` do as OPA does"
_AUTHORIZATION_INPUT = (
    "body",
    "client_certificates",
    "headers",
    "identity",
    "method",
    "params",
    "path",
)
_SYSTEM_DOCUMENTS = ("bundle", "bundles", "version")


def withheld_from_query(analysis: Analysis, host: Host, query: Body) -> Iterator[RegoError]:
    reads = runtime_reads(analysis, query)
    return withheld_from_reads((read for read in reads if not read.location.file), host)


def withheld_from_reads(reads: Iterable[RuntimeRead], host: Host) -> Iterator[RegoError]:
    """A rule that reads what is withheld is merely undefined, so a deny rule does not fire."""
    said = set()
    for read in reads:
        if (found := _unseen(read, host)) and found not in said:
            said.add(found)
            yield RegoError(WITHHELD_WARNING, found[0], read.location, found[1])


def withheld_documents(analysis: Analysis) -> Iterator[RegoError]:
    places = {
        path[1]: rule.head_location
        for rule, usage in reversed(analysis.usage.items())
        for path in usage.mentions
        if path[1:] and path[0] == "system" and path[1] in _SYSTEM_DOCUMENTS
    }
    for name, location in places.items():
        message = f"data.system.{name} is undefined: OPA's server fills it in"
        yield RegoError(CONVENTION_WARNING, message, location, _AS_OPA)


def withheld_input(analysis: Analysis) -> Iterator[RegoError]:
    """Warns of fields that differ from OPA's in a decision log's record or a gateway's input."""
    for rule, usage in analysis.usage.items():
        if "time.parse_rfc3339_ns" in usage.builtins:
            for keys, location in _input_refs(rule):
                if keys == ["attributes", "request", "time"]:
                    message = "a gateway's request.time is an object, and no longer a string"
                    yield RegoError(WITHHELD_WARNING, message, location, "use `time.seconds`")
    for keys, location in _input_refs_under(analysis, "log"):
        if keys[:1] == ["bundles"] and keys[1:]:
            message = "a record names a bundle by its path or URL, and not as OPA does"
            yield RegoError(CONVENTION_WARNING, message, location, _AS_OPA)
    for keys, location in _input_refs_under(analysis, "authz"):
        if keys[:1] == ["client_certificates"] and keys[1:2] != [0]:
            message = "client_certificates holds the client's own, and not the rest of its chain"
            yield RegoError(WITHHELD_WARNING, message, location, "read client_certificates[0]")


def _input_refs_under(analysis: Analysis, name: str) -> Iterator[tuple[list[Value], Location]]:
    package = analysis.tree.root.find(("system", name))
    for rule in (rule for node in package.subtree() for rule in node.rules) if package else ():
        yield from _input_refs(rule)


def unknown_authorization_input(analysis: Analysis, keys: Sequence[Value]) -> Iterator[RegoError]:
    """A misspelt field is undefined, which under `not` lets every caller in."""
    decision = analysis.tree.root.find(keys)
    reached = {node.path for node in decision.rule_nodes()} if decision else set()
    for node in reversed(analysis.order):
        if node.path in reached:
            reached |= analysis.uses[node.path]
            for (name, *_), at in (
                ref for rule in node.rules for ref in _input_refs(rule) if ref[0]
            ):
                if name not in _AUTHORIZATION_INPUT:
                    message = f"the authorization policy's input has no {rego_text(name)}"
                    yield RegoError(
                        TYPE_ERROR, message, at, suggestion(str(name), _AUTHORIZATION_INPUT)
                    )


def _input_refs(rule: Rule) -> Iterator[tuple[list[Value], Location]]:
    for node in walk([rule]):
        if isinstance(node, Ref) and is_root(node, "input"):
            yield constant_prefix(node.path), node.location


def _unseen(read: RuntimeRead, host: Host) -> tuple[str, str | None] | None:
    match read.keys:
        case () | ("env", *_) if host.shows_all_env:
            return None
        case ("env", name):
            if type(name) is not str or name in (*host.allowed_env, *host.runtime.get("env", ())):
                return None
            name = name if name.isidentifier() else rego_text(name)
            message = f"the environment variable {name} is withheld, so it is undefined here"
            return message, f"allow it with --allow-env {name}"
        case () | ("env",):
            shown = ", ".join(sorted(host.allowed_env)) or "none"
            message = f"this may read any environment variable, and is shown only these: {shown}"
            return message, "allow each that it needs with --allow-env"
        case (key, *_) if key not in list(host.runtime):
            return f"opa.runtime() has no {rego_text(key)} here, so it is undefined", (
                "`regate run` and `regate serve --allow-all-env` give it"
                if key == "config"
                else None
            )
    return None


def unused_system_packages(analysis: Analysis) -> Iterator[RegoError]:
    package = analysis.tree.root.find(("system", "authz"))
    if node := next(package.rule_nodes(), None) if package else None:
        message = "system.authz is loaded, but guards the API only under --authorization=basic"
        yield RegoError(SYSTEM_PACKAGE_WARNING, message, node.written[0].head_location)
