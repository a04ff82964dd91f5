"""Calling one built-in in Regate and in the real `opa`, for outcomes that can be compared."""

from regate.net import make_host
from regate.rego.builtins import BUILTINS
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.values import UNDEFINED, to_plain
from tests.support.corpora import comparable
from tests.support.opa import call_text, evaluate_expressions


def new_decision(host=None, **options):
    return Context(None, Store({}, host or make_host()), Options(**{"timeout": 60} | options))


def call(name, *operands, context=None):
    return BUILTINS[name].call(context or new_decision(), *operands)


def regate_outcome(name, *operands, messages=False):
    try:
        value = call(name, *operands)
    except BuiltinError as error:
        return ("error", error.code, f"{name}: {error}" if messages else "")
    return ("undefined",) if value is UNDEFINED else ("value", comparable(to_plain(value)))


def opa_outcomes(calls, *, messages=False):
    """Each call is a built-in's name and its operands."""
    outcomes = []
    for answer in evaluate_expressions([call_text(name, operands) for name, *operands in calls]):
        if answer.error_code:
            outcomes.append(("error", answer.error_code, answer.error if messages else ""))
        else:
            outcomes.append(("value", comparable(answer.value)) if answer.text else ("undefined",))
    return outcomes


def assert_same_as_opa(calls, *, messages=False):
    """`calls` is a list, or a dict whose keys name them. Returns the outcomes."""
    named = calls if isinstance(calls, dict) else {repr(each): each for each in calls}
    wanted = dict(zip(named, opa_outcomes(named.values(), messages=messages), strict=True))
    got = {label: regate_outcome(*each, messages=messages) for label, each in named.items()}
    differences = [
        f"{label}\n  opa:    {str(want)[:300]}\n  regate: {str(got[label])[:300]}"
        for label, want in wanted.items()
        if got[label] != want
    ]
    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:25])
    return wanted
