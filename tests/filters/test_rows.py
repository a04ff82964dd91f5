"""What the random policies leave open: the exception for NULL, types, and the ORMs' ways."""

import enum

import pytest
import sqlalchemy as sa
from django.db import models
from django.db.models import F, Q
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql

from regate import Policy, Relation, Table
from regate.filters.targets import result_for
from tests.support.databases import DOCUMENTS, Doc, User, django_model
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
        ("input.docs.created == null", lambda doc: doc["created"] is None),
        ("input.docs.level == 2.0", lambda doc: doc["level"] == 2),
        ("count(deny) == 0", lambda doc: doc["level"] != 2),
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
        deny contains sprintf("%s is closed", [input.docs.title]) if input.docs.level == 2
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


@pytest.mark.parametrize("operator", ["==", "!=", "<", "<=", ">", ">="])
def test_a_timestamp_is_compared_once_it_is_parsed(db, operator):
    policy = Policy.compile(
        {
            "docs.rego": f"""package docs
            plain if time.parse_rfc3339_ns(input.docs.created) {operator} input.time
            mirrored if not input.time {operator} time.parse_rfc3339_ns(input.docs.created)
            negated if not plain"""
        }
    )
    start = 1735689600 * 10**9  # of 2025
    for time in (start + 999, start + 1000, start + 1001, 0.5, 10**30):
        for rule in ("docs/plain", "docs/mirrored", "docs/negated"):
            allowed = policy.filter(rule, {"time": time}, unknowns=["input.docs"])
            wanted = {
                doc["id"] for doc in DOCUMENTS if policy.evaluate(rule, {"time": time, "docs": doc})
            }
            assert db.sqlalchemy(allowed) == db.django(allowed) == wanted, (rule, time)


class LowerCaseField(models.TextField):
    def get_prep_value(self, value):
        return value and value.lower()


def test_a_collation_that_the_model_declares_does_not_count(db):
    collation = "NOCASE" if db.dialect == "sqlite" else "blind"
    if db.dialect == "postgresql":
        blind = "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        db.connection.exec_driver_sql(f"CREATE COLLATION blind {blind}; CREATE EXTENSION citext")
    name = sa.Text(collation=collation)
    email = name.with_variant(postgresql.CITEXT(), "postgresql")
    columns = [sa.Column("id", sa.Integer), sa.Column("name", name), sa.Column("email", email)]
    table = sa.Table("people", sa.MetaData(), *columns)
    table.create(db.connection)
    rows = [(1, "ada", "ada"), (2, "Ada", "ada"), (3, "Bob", "Ada"), (4, None, None)]
    db.connection.execute(table.insert().values(rows))
    fields = {each: LowerCaseField(db_collation=collation, null=True) for each in ("name", "email")}
    people = django_model(f"Person_{db.dialect}", "people", **fields).objects.using(db.dialect)
    for body, wanted in [
        ('input.docs.name == "ada"', {1}),
        ('input.docs.email != "ada"', {3, 4}),
        ('input.docs.email in {"Ada", "bob"}', {3}),
        ('not input.docs.name in {"ada", "bob"}', {2, 3, 4}),
        ('input.docs.name < "a"', {2, 3}),
        ('startswith(input.docs.email, "A")', {3}),
        ("input.docs.name == input.docs.email", {1, 4}),
    ]:
        allowed = filter_of(body)
        query = sa.select(table.c.id).where(allowed.sqlalchemy(docs=table))
        assert set(db.connection.scalars(query)) == wanted, body
        assert {each.id for each in people.filter(allowed.django())} == wanted, body


def test_sqlalchemy_takes_it_as_criteria_of_a_loader_and_in_an_update(db):
    allowed = filter_of('input.docs.title in {"a", "B"}; startswith(input.docs.title, "B")')
    wanted, clause = ids(lambda doc: doc["title"] == "B"), allowed.sqlalchemy(docs=Doc)
    criteria = orm.with_loader_criteria(Doc, clause, include_aliases=True)
    with orm.Session(db.connection) as session:
        for model in (Doc, orm.aliased(Doc)):
            assert {doc.id for doc in session.scalars(sa.select(model).options(criteria))} == wanted
        changed = session.execute(sa.update(Doc).where(clause).values(level=Doc.level))
        assert changed.rowcount == len(wanted)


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
    assert db.objects.filter(allowed.django()).update(level=F("level")) == len(wanted)


def test_sqlalchemy_follows_a_relation_to_a_subclass_in_the_same_table(sqlite):
    class Base(orm.DeclarativeBase):
        id = orm.mapped_column(sa.Integer, primary_key=True)

    pairs = [sa.Column(name, sa.ForeignKey("staff.id")) for name in ("one", "other")]
    links = sa.Table("mentors", Base.metadata, *pairs)

    class Person(Base):
        __tablename__ = "staff"
        kind, boss_id = orm.mapped_column(sa.Text), orm.mapped_column(sa.ForeignKey("staff.id"))
        boss = orm.relationship("Manager", remote_side="Person.id")
        mentors = orm.relationship(
            "Manager",
            secondary=links,
            primaryjoin=lambda: Person.id == links.c.one,
            secondaryjoin=lambda: Person.id == links.c.other,
        )
        __mapper_args__ = {"polymorphic_on": kind, "polymorphic_identity": "person"}  # noqa: RUF012

    class Manager(Person):
        __mapper_args__ = {"polymorphic_identity": "manager"}  # noqa: RUF012

    Base.metadata.create_all(sqlite.connection)
    rows = [{"kind": "person", "boss_id": 2}, *({"kind": "manager", "boss_id": n} for n in (3, 1))]
    sqlite.connection.execute(Person.__table__.insert(), rows)
    sqlite.connection.execute(links.insert().values([(1, 3), (2, 1)]))
    for body, wanted in [
        ("input.docs.boss == null", {3}),
        ("input.docs.boss.boss.id > input.docs.id", {1}),
        ("count(input.docs.mentors) == 0", {2, 3}),
    ]:
        for model in (Person, orm.aliased(Person)):
            query = sa.select(model.id).where(filter_of(body).sqlalchemy(docs=model))
            assert set(sqlite.connection.scalars(query)) == wanted, body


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
