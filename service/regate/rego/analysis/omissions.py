"""Warnings of what a policy relies on OPA for, and does not get here."""

from collections.abc import Iterable, Iterator, Sequence

from regate.rego.analysis.environment import RuntimeRead, runtime_reads
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import constant_prefix
from regate.rego.errors import RegoError
from regate.rego.location import Location
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Body, Module, Ref, Rule
from regate.rego.syntax.tree import walk
from regate.rego.values import Value, rego_text

WITHHELD_WARNING = "rego_withheld_warning"
SCHEMA_WARNING = "rego_schema_warning"
SYSTEM_PACKAGE_WARNING = "rego_system_package_warning"

_SYSTEM_PACKAGES = {
    "authz": (
        "it does not guard the API, which is open to whoever may connect",
        "limit who may call with --token-file or --tls-ca-cert",
    ),
    "health": ("it is not asked: there is no /health/live or /health/ready", "use /health?bundles"),
}
_NOT_IN_A_RECORD = ("requested_by", "req_id", "request_context", "trace_id", "span_id")
_SYSTEM_DOCUMENTS = ("bundle", "bundles", "version")


def withheld_from_query(analysis: Analysis, host: Host, query: Body) -> Iterator[RegoError]:
    reads = runtime_reads(analysis, query)
    return _unseen_parts((read for read in reads if not read.location.file), host)


def _unseen_parts(reads: Iterable[RuntimeRead], host: Host) -> Iterator[RegoError]:
    said = set()
    for read in reads:
        if (found := _unseen(read, host)) and found not in said:
            said.add(found)
            yield RegoError(WITHHELD_WARNING, found[0], read.location, found[1])


def withheld(analysis: Analysis, host: Host) -> Iterator[RegoError]:
    """A rule that reads what is withheld is merely undefined, so a deny rule does not fire."""
    yield from _unseen_parts(runtime_reads(analysis), host)
    places = {
        path[1]: rule.head_location
        for rule, usage in reversed(analysis.usage.items())
        for path in usage.mentions
        if path[1:] and path[0] == "system" and path[1] in _SYSTEM_DOCUMENTS
    }
    for name, location in places.items():
        message = f"data.system.{name} is undefined: OPA fills it in, and Regate does not"
        yield RegoError(WITHHELD_WARNING, message, location, "put what the rule needs in its data")


def withheld_input(analysis: Analysis) -> Iterator[RegoError]:
    """Warns of fields that differ from OPA's in a decision log's record or a gateway's input."""
    for rule, usage in analysis.usage.items():
        if "time.parse_rfc3339_ns" in usage.builtins:
            for keys, location in _input_refs(rule):
                if keys == ["attributes", "request", "time"]:
                    message = "a gateway's request.time is an object, and no longer a string"
                    yield RegoError(WITHHELD_WARNING, message, location, "use `time.seconds`")
    package = analysis.tree.root.find(("system", "log"))
    for rule in (rule for node in package.subtree() for rule in node.rules) if package else ():
        for keys, location in _input_refs(rule):
            if keys[:1] and keys[0] in _NOT_IN_A_RECORD:
                message = f"a record of the decision log has no `{keys[0]}`, so this is undefined"
                yield RegoError(WITHHELD_WARNING, message, location)
            elif keys[:1] == ["bundles"] and keys[1:]:
                message = "a record names a bundle by its path or URL, and not as OPA does"
                yield RegoError(WITHHELD_WARNING, message, location)


def _input_refs(rule: Rule) -> Iterator[tuple[list[Value], Location]]:
    for node in walk([rule]):
        if isinstance(node, Ref) and is_root(node, "input"):
            yield constant_prefix(node.path), node.location


def _unseen(read: RuntimeRead, host: Host) -> tuple[str, str | None] | None:
    match read.keys:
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
            return f"opa.runtime() has no {rego_text(key)} in Regate, so it is undefined", None
    return None


def unapplied_schemas(modules: Sequence[Module]) -> Iterator[RegoError]:
    for module in modules:
        blocks = (*module.annotations, *(a for rule in module.rules for a in rule.annotations))
        if block := next((each for each in blocks if "schemas" in each.fields), None):
            message = "`schemas` annotations are not applied, so a misspelt field goes unnoticed"
            yield RegoError(SCHEMA_WARNING, message, block.location, "`opa check` applies them")


def unused_system_packages(analysis: Analysis) -> Iterator[RegoError]:
    for name, (consequence, hint) in _SYSTEM_PACKAGES.items():
        package = analysis.tree.root.find(("system", name))
        if node := next(package.rule_nodes(), None) if package else None:
            message = f"system.{name} is loaded, but {consequence}"
            yield RegoError(SYSTEM_PACKAGE_WARNING, message, node.written[0].head_location, hint)
