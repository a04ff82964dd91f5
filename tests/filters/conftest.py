import pytest
import sqlalchemy as sa

from tests.support.databases import database
from tests.support.postgresql import postgresql


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "docs.db"
    for_django = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    with database("sqlite", sa.create_engine(f"sqlite:///{path}"), for_django) as filled:
        yield filled


@pytest.fixture(scope="session")
def postgres():
    with postgresql() as address:
        engine = sa.create_engine("postgresql+psycopg://", connect_args=address)
        for_django = {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": address["dbname"],
            **{name.upper(): address[name] for name in ("host", "port", "user")},
        }
        with database("postgresql", engine, for_django) as filled:
            yield filled


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)
