"""What the random policies leave open: the exception for NULL, types, and the ORMs' ways."""

import enum

import pytest
import sqlalchemy as sa
from django.db.models import Q
from sqlalchemy import orm

from regate import Relation, Table
from regate.filters.targets import result_for
from tests.support.databases import DOCUMENTS, Doc, User
from tests.support.filters import filter_of

EVERY_ID = {doc["id"] for doc in DOCUMENTS}


def ids(test):
    found = {doc["id"] for doc in DOCUMENTS if test(doc)}
    assert set() < found < EVERY_ID
    return found


def in_every_form(db, allowed):
    found = db.sql(allowed)
    assert db.sql(allowed, typed=True) == db.sqlalchemy(allowed) == db.django(allowed) == found
    return found


def has(name, test):
    return lambda row: row[name] is not None and test(row[name])


@pytest.mark.parametrize(
    ("body", "test"),
    [
        ("input.docs.level < 2", has("level", lambda level: level < 2)),
        ("2 > input.docs.level", has("level", lambda level: level < 2)),
        ("2 <= input.docs.level", has("level", lambda level: level >= 2)),
        ("not input.docs.level >= 2", has("level", lambda level: level < 2)),
        ("not is_high", has("level", lambda level: level < 2)),
        ("input.docs.level < 1e15", has("level", lambda _: True)),
        ("input.docs.level > -1e15", has("level", lambda _: True)),
        ('input.docs.title < "a"', has("title", lambda title: title < "a")),
        ("input.docs.level != 2", lambda doc: doc["level"] != 2),
        ("input.docs.public", lambda doc: doc["public"] is not False),
        ("not input.docs.public", lambda doc: doc["public"] is False),
        ("input.docs.created == null; input.docs.level == 2.0", lambda doc: doc["level"] == 2),
        (
            "every share in input.docs.shares { share.level < 2 }",
            lambda doc: all(map(has("level", lambda level: level < 2), doc["shares"])),
        ),
        (
            "not has_high_share",
            lambda doc: all(map(has("level", lambda level: level < 2), doc["shares"])),
        ),
        (
            'strings.any_prefix_match(input.docs.title, {"a%", "B"})',
            has("title", lambda title: title.startswith(("a%", "B"))),
        ),
        (
            'found := contains(input.docs.title, "a"); not found',
            has("title", lambda title: "a" not in title),
        ),
        ("is_null(input.docs.title)", lambda doc: doc["title"] is None),
        (
            "some level in numbers.range(2, 3000); input.docs.level == level",
            has("level", lambda level: level in (2, 3)),
        ),
    ],
)
def test_rows(db, body, test):
    rules = """
        is_high if input.docs.level >= 2
        has_high_share if input.docs.shares[_].level >= 2"""
    assert in_every_form(db, filter_of(body, rules)) == ids(test)


@pytest.mark.parametrize(
    ("function", "holds"),
    [("startswith", str.startswith), ("endswith", str.endswith), ("contains", str.__contains__)],
)
def test_no_character_is_a_wildcard(db, function, holds):
    for text in "%_\\![*?a":
        allowed = filter_of(f"{function}(input.docs.title, input.text)", text=text)
        wanted = {doc["id"] for doc in DOCUMENTS if doc["title"] and holds(doc["title"], text)}
        assert in_every_form(db, allowed) == wanted
        assert db.where(result_for(allowed, f"sql+{db.dialect}", {})["query"]) == wanted


def test_nothing_and_everything_are_conditions_in_every_form(db):
    nothing, everything = filter_of("input.admin"), filter_of("input.admin", admin=True)
    assert in_every_form(db, nothing) == set()
    assert in_every_form(db, everything) == EVERY_ID
    assert db.objects.filter(Q(id=1) | everything.django()).count() == len(EVERY_ID)
    assert db.objects.filter(Q() | nothing.django()).count() == 0
    assert db.objects.exclude(nothing.django()).count() == len(EVERY_ID)


@pytest.mark.parametrize(("column", "value"), [("level", "3"), ("title", 3), ("level", 2.5)])
def test_sqlite_converts_nothing(sqlite, column, value):
    assert in_every_form(sqlite, filter_of(f"input.docs.{column} == input.x", x=value)) == set()


def test_sqlite_still_uses_an_index(sqlite):
    text, parameters = filter_of("input.docs.id == 3").sql("sqlite")
    query = f"EXPLAIN QUERY PLAN SELECT title FROM docs WHERE {text}"
    assert "SEARCH" in sqlite.connection.exec_driver_sql(query, tuple(parameters)).one()[-1]


def test_a_filter_keeps_its_meaning_beside_other_conditions(db):
    allowed = filter_of("either", "either if input.docs.level == 1\neither if input.docs.id < 9")
    wanted = ids(lambda doc: doc["id"] > 4 and (doc["level"] == 1 or doc["id"] < 9))
    text, parameters = allowed.sql(db.dialect)
    assert db.where(f"WHERE id > 4 AND {text}", parameters) == wanted
    query = sa.select(Doc.id).where(Doc.id > 4, allowed.sqlalchemy(docs=Doc))
    assert set(db.connection.scalars(query)) == wanted
    assert {doc.id for doc in db.objects.filter(Q(id__gt=4) & allowed.django())} == wanted


def test_sqlalchemy_takes_aliases_tables_and_joins(db):
    body = "input.docs.level == input.users.rank"
    allowed = filter_of(body, unknowns=["input.docs", "input.users"])
    docs, users = orm.aliased(Doc), User.__table__
    query = sa.select(docs.id).join(users, users.c.id == docs.owner_id)
    found = db.connection.scalars(query.where(allowed.sqlalchemy(docs=docs, users=users)))
    assert set(found) == ids(lambda doc: doc["owner"] and doc["owner"]["rank"] == doc["level"])


def test_django_takes_it_in_a_subquery_and_an_update(db):
    allowed = filter_of("input.docs.owner.rank == input.docs.level")
    wanted = ids(lambda doc: doc["owner"] and doc["owner"]["rank"] == doc["level"])
    inner = db.objects.filter(allowed.django()).values("id")
    assert {doc.id for doc in db.objects.filter(id__in=inner)} == wanted
    assert db.objects.filter(allowed.django()).update(created=None) == len(wanted)


def test_sql_takes_other_names(db):
    owners = Table("users", columns={"login": "name"})
    relations = {"author": Relation(owners, on={"owner_id": "id"})}
    docs = Table("docs", columns={"depth": "level"}, relations=relations)
    body = "input.files.depth != 2; input.files.author.login != null"
    text, parameters = filter_of(body, unknowns=["input.files"]).sql(db.dialect, files=docs)
    wanted = ids(
        lambda doc: doc["level"] != 2 and doc["owner"] and doc["owner"]["name"] is not None
    )
    assert db.where(f"WHERE {text}", parameters) == wanted


class State(enum.Enum):
    DRAFT = "draft"
    LIVE = "live"


class Plain(sa.TypeDecorator):
    impl, cache_ok = sa.String, True


def test_sqlalchemy_knows_enumerations_and_wrapped_types(db):
    columns = [
        sa.Column("state", sa.Enum(State)),
        sa.Column("name", Plain),
        sa.Column("key", sa.Uuid(as_uuid=False)),
    ]
    table, key = sa.Table("notes", sa.MetaData(), *columns), "abcdef00-0000-4000-8000-000000000001"
    table.metadata.create_all(db.connection)
    rows = [{"state": each, "name": each.value, "key": key} for each in State]
    db.connection.execute(table.insert(), rows)
    for body, wanted in [
        ('input.docs.state in {"live", "DRAFT", "gone"}', ["live"]),
        ('input.docs.state != "gone"; startswith(input.docs.name, "d")', ["draft"]),
        (f'input.docs.key == "{key}"; input.docs.key in ["{key}", "x"]', ["draft", "live"]),
    ]:
        query = sa.select(table.c.name).where(filter_of(body).sqlalchemy(docs=table))
        assert sorted(db.connection.scalars(query)) == wanted
