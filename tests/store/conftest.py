import pytest

from clusterbook.store.database import Database
from clusterbook.store.migrate import migrate


@pytest.fixture
def database(tmp_path, database_url):
    opened = Database(database_url or tmp_path / "clusterbook.db")
    migrate(opened)
    yield opened
    opened.close()
