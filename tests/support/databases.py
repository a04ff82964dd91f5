"""One set of tables, as SQLAlchemy, Django and `Filter.sql` each know it, with seeded rows."""

import random
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import cycle
from uuid import UUID

import sqlalchemy as sa
from django.apps.registry import Apps
from django.db import connections, models
from django.db.utils import ConnectionHandler
from sqlalchemy import orm

from regate import Relation, Table
from regate.rego.values import parse_number
from tests.support.frameworks import configure_django

STRINGS = [
    *("", "a", "A", "ab", "aB", "B", "b", "a b", "a ", "é", "É", "😀", "ｚ"),
    *("%", "_", "a%", "a_", "!", "a!%", "\\", "a\\", "\\%", "[a]", "*", "?", "%s", "$1", "a\nb"),
    *("'", "''", '"', "\\'", "' OR 1=1 --", "3", "3.0", "0", "true", "t", "null"),
]
INTEGERS = [-3, -2, 0, 1, 2, 3, 2**31 - 1]
FLOATS = [-2.5, 0.0, 0.1, 1.0, 2.5, 3.0]
DECIMALS = [Decimal(text) for text in ("-1.50", "0.10", "2.50", "3.00")]
UUIDS = [UUID(f"abcdef00-0000-4000-8000-00000000000{digit}") for digit in "123"]
DATES = [date(2024, 2, 29), date(2024, 12, 1), date(2025, 1, 1)]
TIMES = [
    *(datetime(2025, 1, 1, microsecond=each, tzinfo=UTC) for each in (0, 1, 2)),
    *(datetime(year, 6, 1, tzinfo=UTC) for year in (1600, 1960, 2030, 9999)),
    None,
]

# What each column may hold besides NULL.
COLUMNS = {
    "docs": {
        "title": STRINGS,
        "status": STRINGS,
        "level": INTEGERS,
        "score": FLOATS,
        "public": [True, False],
        "price": DECIMALS,
        "token": UUIDS,
        "day": DATES,
    },
    "users": {"name": STRINGS, "rank": INTEGERS, "active": [True, False]},
    "shares": {"name": STRINGS, "level": INTEGERS},
    "tags": {"name": STRINGS},
}
TO_ONE = {"docs": {"owner": "users", "parent": "docs"}, "shares": {"user": "users"}}
TO_MANY = {"docs": {"shares": "shares", "children": "docs", "tags": "tags"}}
_SIZES = {"users": 8, "tags": 6, "docs": 60, "shares": 70}


class Base(orm.DeclarativeBase):
    id = orm.mapped_column(sa.Integer, primary_key=True)


doc_tags = sa.Table(
    "docs_tags",
    Base.metadata,
    sa.Column("doc_id", sa.ForeignKey("docs.id")),
    sa.Column("tag_id", sa.ForeignKey("tags.id")),
)


class User(Base):
    __tablename__ = "users"
    name = orm.mapped_column(sa.String(20))
    rank = orm.mapped_column(sa.Integer)
    active = orm.mapped_column(sa.Boolean)


class Tag(Base):
    __tablename__ = "tags"
    name = orm.mapped_column(sa.Text)


class Share(Base):
    __tablename__ = "shares"
    name = orm.mapped_column(sa.Text)
    level = orm.mapped_column(sa.Integer)
    doc_id = orm.mapped_column(sa.ForeignKey("docs.id"))
    user_id = orm.mapped_column(sa.ForeignKey("users.id"))
    user = orm.relationship(User)


class Doc(Base):
    __tablename__ = "docs"
    title = orm.mapped_column(sa.Text)
    status = orm.mapped_column(sa.String(20))
    level = orm.mapped_column(sa.Integer)
    score = orm.mapped_column(sa.Double)
    public = orm.mapped_column(sa.Boolean)
    price = orm.mapped_column(sa.Numeric(6, 2))
    token = orm.mapped_column(sa.Uuid)
    day = orm.mapped_column(sa.Date)
    created = orm.mapped_column(sa.DateTime(timezone=True))
    owner_id = orm.mapped_column(sa.ForeignKey("users.id"))
    parent_id = orm.mapped_column(sa.ForeignKey("docs.id"))
    owner = orm.relationship(User)
    parent = orm.relationship("Doc", remote_side="Doc.id", back_populates="children")
    children = orm.relationship("Doc", back_populates="parent")
    shares = orm.relationship(Share)
    tags = orm.relationship(Tag, secondary=doc_tags)


configure_django()


class _Model(models.Model):
    id = models.AutoField(primary_key=True)

    class Meta:
        abstract, apps, app_label = True, Apps(["tests.support"]), "support"


def django_model(name, table, /, **fields):
    meta = type("Meta", (_Model.Meta,), {"db_table": table})
    return type(name, (_Model,), {"Meta": meta, "__module__": __name__, **fields})


def _key(model, name="+"):
    return models.ForeignKey(model, models.DO_NOTHING, related_name=name, null=True)


DjangoUser = django_model(
    "User",
    "users",
    name=models.CharField(max_length=20, null=True),
    rank=models.IntegerField(null=True),
    active=models.BooleanField(null=True),
)
DjangoTag = django_model("Tag", "tags", name=models.TextField(null=True))
DjangoDoc = django_model(
    "Doc",
    "docs",
    title=models.TextField(null=True),
    status=models.CharField(max_length=20, null=True),
    level=models.IntegerField(null=True),
    score=models.FloatField(null=True),
    public=models.BooleanField(null=True),
    price=models.DecimalField(max_digits=6, decimal_places=2, null=True),
    token=models.UUIDField(null=True),
    day=models.DateField(null=True),
    created=models.DateTimeField(null=True),
    owner=_key(DjangoUser),
    parent=_key("self", "children"),
    tags=models.ManyToManyField(DjangoTag),
)
DjangoShare = django_model(
    "Share",
    "shares",
    name=models.TextField(null=True),
    level=models.IntegerField(null=True),
    doc=_key(DjangoDoc, "shares"),
    user=_key(DjangoUser),
)


def described(*, typed):
    """The table of documents for `Filter.sql`. A view stands for the table of links to tags."""

    def table(name, source=None):
        kinds = {column: type(values[0]) for column, values in COLUMNS[name].items()}
        types = {column: kind for column, kind in kinds.items() if kind in (str, int, float, bool)}
        return Table(source or name, types=types if typed else {}, relations={})

    docs, users, shares = table("docs"), table("users"), table("shares")
    shares.relations["user"] = Relation(users, on={"user_id": "id"})
    docs.relations.update(
        owner=Relation(users, on={"owner_id": "id"}),
        parent=Relation(docs, on={"parent_id": "id"}),
        children=Relation(docs, on={"id": "parent_id"}, to_many=True),
        shares=Relation(shares, on={"id": "doc_id"}, to_many=True),
        tags=Relation(table("tags", "tagged"), on={"id": "doc_id"}, to_many=True),
    )
    return docs


def _seeded_rows():
    chance, rows = random.Random(1), {}

    def maybe(values):
        return chance.choice(values) if values and chance.random() < 0.8 else None

    for table, size in _SIZES.items():
        rows[table] = []
        for number in range(1, size + 1):
            row = {name: maybe(values) for name, values in COLUMNS[table].items()}
            for name, other in TO_ONE.get(table, {}).items():
                row[f"{name}_id"] = maybe([each["id"] for each in rows[other]])
            rows[table].append(row | {"id": number})
    for row, title in zip(rows["docs"], STRINGS, strict=False):  # so that each occurs
        row["title"] = title
    for row, created in zip(rows["docs"], cycle(TIMES)):
        row["created"] = created
    for row in rows["shares"]:
        row["doc_id"] = chance.choice(rows["docs"])["id"]
    pairs = {(chance.choice(rows["docs"])["id"], chance.randint(1, 6)) for _ in range(60)}
    return rows | {"docs_tags": [{"doc_id": doc, "tag_id": tag} for doc, tag in sorted(pairs)]}


def as_json(value):
    if isinstance(value, Decimal):
        return parse_number(str(value))
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value) if isinstance(value, UUID | date) else value


def _as_input(table, row, depth):
    """A row as an application would show it to a policy."""
    document = {name: as_json(value) for name, value in row.items()}
    for name, other in TO_ONE.get(table, {}).items() if depth else ():
        key = row[f"{name}_id"]
        document[name] = key and _as_input(other, ROWS[other][key - 1], depth - 1)
    if table == "docs" and depth:
        tagged = [each["tag_id"] for each in ROWS["docs_tags"] if each["doc_id"] == row["id"]]
        related = {
            "shares": [each for each in ROWS["shares"] if each["doc_id"] == row["id"]],
            "children": [each for each in ROWS["docs"] if each["parent_id"] == row["id"]],
            "tags": [ROWS["tags"][key - 1] for key in tagged],
        }
        for name, rows in related.items():
            document[name] = [_as_input(TO_MANY[table][name], each, depth - 1) for each in rows]
    return document


ROWS = _seeded_rows()
DEPTH = 3  # of relations, in each of `DOCUMENTS`
DOCUMENTS = [_as_input("docs", row, DEPTH) for row in ROWS["docs"]]


class Database:
    """Each method gives the IDs of the documents that are selected."""

    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def where(self, clause, parameters=None):
        cursor = self.connection.connection.cursor()
        query = f"SELECT docs.id FROM docs {clause}"
        cursor.execute(query) if parameters is None else cursor.execute(query, parameters)
        return {each for (each,) in cursor.fetchall()}

    def sql(self, allowed, *, typed=False):
        text, parameters = allowed.sql(self.dialect, docs=described(typed=typed))
        return self.where(f"WHERE {text}", parameters)

    def sqlalchemy(self, allowed):
        query = sa.select(Doc.id).where(allowed.sqlalchemy(docs=Doc))
        return _distinct(list(self.connection.scalars(query)))

    def django(self, allowed):
        return _distinct([each.id for each in self.objects.filter(allowed.django()).only("id")])

    @property
    def objects(self):
        return DjangoDoc.objects.using(self.dialect)


def _distinct(ids):
    assert len(ids) == len(set(ids)), "a filter must not repeat rows"
    return set(ids)


@contextmanager
def database(dialect, engine, for_django):
    """Fills an empty database."""
    Base.metadata.create_all(engine)
    connections[dialect] = ConnectionHandler({"default": {}, dialect: for_django})[dialect]
    with engine.begin() as connection:
        for table, rows in ROWS.items():
            connection.execute(Base.metadata.tables[table].insert(), rows)
        view = "SELECT doc_id, name FROM docs_tags JOIN tags ON tags.id = tag_id"
        connection.exec_driver_sql(f"CREATE VIEW tagged AS {view}")
    try:
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            yield Database(dialect, connection)
    finally:
        connections[dialect].close()
        del connections[dialect]
        engine.dispose()
