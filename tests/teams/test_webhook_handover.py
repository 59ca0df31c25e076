"""Events arrive in order while the processes that send them stop, die and freeze."""

from contextlib import ExitStack, closing

from clusterbook.store import webhook_queue
from clusterbook.store.database import Database
from tests.support.processes import frozen, on_linux
from tests.support.servers import Server, eventually
from tests.teams.receivers import Receiver
from tests.teams.test_webhooks import save


def test_several_workers_send_each_event_once_even_across_a_stop(tmp_path, engine):
    server = Server(tmp_path, arguments=["--workers", "2"], engine=engine)
    with server, Receiver() as receiver, closing(Database(tmp_path / "data" / "clusterbook.db")) as database:
        server.admin.post("/webhooks", json={"url": receiver.url})
        for number in range(5):
            save(server.admin, "resnet", number)
        receiver.wait_for(5)
        receiver.answering.clear()
        for number in range(5, 10):
            save(server.admin, "resnet", number)
        receiver.wait_for(6)
        server.process.terminate()
        server.process.wait()
        assert webhook_queue.any_due(database), "the lease was not given up"

        receiver.answering.set()
        server.start()
        receiver.wait_for(11)
    # Only the event that was never answered comes again.
    assert receiver.versions() == [1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10]


@on_linux
def test_a_frozen_sender_is_replaced_and_sends_nothing_stale_when_it_wakes(tmp_path, postgres):
    url = postgres.new_database()
    with Server(tmp_path / "a", url) as first, Receiver() as receiver, ExitStack() as later:
        first.admin.post("/webhooks", json={"url": receiver.url})
        receiver.answering.clear()
        for number in range(5):
            save(first.admin, "resnet", number)
        receiver.wait_for(1)
        with frozen(first.process.pid):
            later.enter_context(Server(tmp_path / "b", url))
            receiver.answering.set()
            receiver.wait_for(6)
        save(first.admin, "resnet", 5)
        receiver.wait_for(7)
    assert receiver.versions() == [1, 1, 2, 3, 4, 5, 6]


def test_no_event_is_lost_when_replicas_are_killed_while_sending(tmp_path, postgres):
    url = postgres.new_database()
    with Server(tmp_path / "a", url) as first, Server(tmp_path / "b", url) as second, Receiver() as receiver:
        first.admin.post("/webhooks", json={"url": receiver.url})
        for number in range(10):
            save((first, second)[number % 2].admin, "resnet", number)
        assert [event["data"]["version"] for event in receiver.wait_for(10)] == list(range(1, 11))

        receiver.status = 500
        receiver.answering.clear()
        for number in range(10, 20):
            save((first, second)[number % 2].admin, "resnet", number)
        eventually(lambda: len(receiver.posts) > 10)
        first.kill()
        second.kill()
        receiver.status = 204
        receiver.answering.set()
        second.start()
        eventually(lambda: receiver.accepted()[-1]["data"]["version"] == 20, 60)
    first_arrivals = dict.fromkeys(receiver.versions())
    assert list(first_arrivals) == list(range(1, 21))
