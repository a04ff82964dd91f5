"""How metrics and traces describe a decision, in words that no client can choose."""

from weakref import WeakKeyDictionary

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.decisions.decision import Decision
from regate.rego.errors import RegoError
from regate.rego.paths import path_keys
from regate.rego.values import UNDEFINED

OTHER, _QUERY = "(other)", "(query)"
_DEEPEST = 32

_names: WeakKeyDictionary[object, frozenset[tuple[str, ...]]] = WeakKeyDictionary()


def path_label(decision: Decision) -> str:
    """The rule or package that its path leads to or into."""
    policy, path = decision.snapshot.policy, decision.path
    if decision.query is not None:
        return _QUERY
    if path in ADMISSION_PATHS:
        return path
    if (names := _names.get(policy.engine)) is None:
        modules = policy.setup.modules
        rules = {(*module.package, name) for module in modules for name in module.rule_names}
        names = _names[policy.engine] = frozenset(rules | {module.package for module in modules})
    try:
        keys = path_keys(path)[:_DEEPEST]
    except RegoError:
        return OTHER
    prefixes = (keys[:length] for length in range(len(keys), 0, -1))
    return next(("/".join(prefix) for prefix in prefixes if prefix in names), OTHER)


def outcome_of(decision: Decision) -> str:
    result = decision.result
    if result is True:
        return "true"
    if result is False:
        return "false"
    if result is UNDEFINED:
        return "error" if decision.error else "undefined"
    if decision.verdict:
        return "allowed" if decision.verdict.allowed else "denied"
    allowed = result.get("allowed") if type(result) is dict else None
    return "allowed" if allowed is True else "denied" if allowed is False else "value"
