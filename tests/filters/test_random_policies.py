"""A filter selects the rows for which the rule is true. REGATE_FILTER_CASES sets how many run."""

import os
from functools import cache

import psycopg
import pytest

from regate import UNDEFINED, Policy, RegoError
from regate.filters.targets import result_for
from tests.support.databases import DOCUMENTS
from tests.support.filter_policies import random_case

CASES = int(os.environ.get("REGATE_FILTER_CASES", 120))


@cache
def prepared(seed, relations):
    case = random_case(seed, relations=relations)
    policy = Policy.compile({"docs.rego": case.source})
    try:
        allowed = policy.filter("docs/visible", {"user": case.user}, unknowns=["input.docs"])
    except RegoError as error:
        if case.may_conflict and "order of related rows" in error.message:
            return prepared(seed + 10**6, relations)
        raise
    return case, allowed, {doc["id"] for doc in DOCUMENTS if is_visible(policy, case.user, doc)}


def is_visible(policy, user, doc):
    try:
        return policy.evaluate("docs/visible", {"user": user, "docs": doc}) is True
    except RegoError as error:
        assert error.code == "eval_conflict_error"  # noqa: PT017
        return False


def with_null(columns, source):
    """The documents in which the policy can reach a NULL in one of these columns."""

    def has_null(value):
        if type(value) is list:
            return any(map(has_null, value))
        return type(value) is dict and any(
            (name in columns and item is None) or (f".{name}" in source and has_null(item))
            for name, item in value.items()
        )

    return {doc["id"] for doc in DOCUMENTS if has_null(doc)}


def check(seed, case, found, visible, excused):
    about = f"seed {seed}, user {case.user}\n{case.source}"
    assert not found - visible, f"the filter is wider: {about}"
    assert not visible - found - excused, f"the filter is narrower: {about}"


@pytest.mark.parametrize("form", ["sqlalchemy", "django", "typed sql", "sql"])
def test_filter_selects_what_the_rule_allows(db, form):
    telling = 0
    for seed in range(CASES):
        case, allowed, visible = prepared(seed, True)
        if "sql" not in form.split():
            found = getattr(db, form)(allowed)
        elif case.needs <= ({"sql"} if form == "typed sql" else set()):
            found = selected(db.sql, case, allowed, typed=form == "typed sql")
        else:
            found = None
        if found is None:
            continue
        check(seed, case, found, visible, with_null(case.ordered, case.source))
        telling += 0 < len(found) < len(DOCUMENTS)
    assert telling > CASES / 3


def test_sql_of_the_rest_api_differs_only_by_leaving_out_nulls(db):
    telling = 0
    for seed in range(CASES):
        case, allowed, visible = prepared(seed, False)
        if case.needs:
            continue
        result = result_for(allowed, f"sql+{db.dialect}", {})
        found = set() if result is UNDEFINED else selected(db.where, case, result["query"])
        if found is not None:
            check(seed, case, found, visible, with_null(case.columns, case.source))
            telling += 0 < len(found) < len(DOCUMENTS)
    assert telling > CASES / 3


def selected(run, case, *arguments, **options):
    """None if PostgreSQL refuses to compare text with a number, as it may if types are unknown."""
    try:
        return run(*arguments, **options)
    except (psycopg.errors.UndefinedFunction, psycopg.errors.InvalidTextRepresentation):
        if options.get("typed") or not case.mixes_types:
            raise
        return None
