from sqlmodel import select

from clusterbook.definition.hosts import plain_host
from clusterbook.store.definitions import labels
from clusterbook.store.tables.hosts import HostBucket
from tests.support.cases import hosts
from tests.support.history import ADMIN, RESNET, save


def test_the_index_grows_with_neither_tasks_nor_versions(database):
    save(database, RESNET, {"worker": hosts(2000)})
    labels.set_label(database, ADMIN, RESNET, "prod", "1")
    for number in range(2, 6):
        save(database, RESNET, {"worker": hosts(2000, f"v{number}-")}, seen_stamps="*")
    with database.read() as session:
        indexed = session.exec(select(HostBucket.version)).all()
    assert set(indexed) == {1, 5}
    assert len(indexed) <= 2 * 128


def test_a_host_has_one_stored_spelling_on_every_python():
    assert plain_host("[::FFFF:102:304]") == plain_host("[::ffff:1.2.3.4]") == "[::ffff:1.2.3.4]"
