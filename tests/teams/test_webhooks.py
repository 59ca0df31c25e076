import socket
from contextlib import ExitStack

import httpx
import pytest
import standardwebhooks

from clusterbook.errors import Invalid
from clusterbook.server.webhooks import targets
from clusterbook.store.audit_log.actions import ACTIONS, SENTENCES
from tests.support.roll_call import Launch, gather
from tests.support.servers import Server, Terminal, certificate, eventually
from tests.teams.receivers import SECRET_PATH, Receiver, Tunnel


def save(api, name, number, **params):
    return api.save(name, {"worker": [f"gpu{number}:2222"]}, **params)


@pytest.fixture
def hook(server, name):
    """Makes a receiver, with a webhook for the test's cluster."""
    with ExitStack() as stack:

        def hook(status=204, **terms):
            receiver = stack.enter_context(Receiver(status))
            made = server.admin.post("/webhooks", json={"url": receiver.url, "scope": name} | terms)
            assert made.status_code == 201, made.text
            receiver.path, receiver.secret = f"/webhooks/{made.json()['id']}", made.json()["secret"]
            stack.callback(server.admin.delete, receiver.path)
            return receiver

        yield hook


def test_events_are_signed_and_filtered_by_scope_and_action(server, name, hook):
    everything, labels = hook(), hook(actions=["label"])
    save(server.admin, f"other-{name}", 1)
    server.token("reader", name)
    save(server.admin, name, 1, message="First")
    server.admin.put(f"/clusters/{name}/labels/prod", json={"version": 1})

    assert [event["text"] for event in everything.wait_for(2)] == [
        f"admin saved version 1 of cluster {name}: First",
        f"admin moved prod to version 1 of cluster {name}.",
    ]
    [entry] = server.admin.get(f"/audit?record={name}&action=label").json()["items"]
    assert [(e["type"], e["timestamp"], e["data"]) for e in labels.wait_for(1)] == [
        ("label", entry["time"], entry)
    ]
    [post] = labels.posts
    assert standardwebhooks.Webhook(labels.secret).verify(post.body, post.headers) == post.event
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(everything.secret).verify(post.body, post.headers)


def test_a_failing_receiver_gets_everything_later_and_holds_up_nothing(server, name, hook):
    frozen, redirecting, healthy = hook(), hook(status=307), hook()
    frozen.answering.clear()
    for number in range(3):
        save(server.admin, name, number)
    healthy.wait_for(3)
    assert len(frozen.posts) == 1

    eventually(lambda: len(redirecting.posts) >= 2)
    assert {(post.path, post.headers["webhook-id"]) for post in redirecting.posts} == {
        (SECRET_PATH, redirecting.posts[0].headers["webhook-id"])
    }
    redirecting.status = 200
    assert [event["data"]["version"] for event in redirecting.wait_for(3)] == [1, 2, 3]

    listed = server.admin.get("/webhooks").text
    for text in (server.log.read_text(), server.admin.get("/audit").text, listed):
        assert SECRET_PATH not in text
        assert healthy.secret not in text
    assert "redirects are not followed" in server.log.read_text()


def test_users_text_stays_text_in_a_chat(server, name, hook):
    receiver = hook()
    message = "<!channel> _@here\n<https://evil.example|doc> [doc](https://evil.example) a@b.example {actor}"
    save(server.admin, name, 1, message=message)
    [event] = receiver.wait_for(1)
    assert [live for live in ("<", ">", "@here", "://", "](", "\n") if live in event["text"]] == []
    assert event["text"].endswith("a@b.example {actor}")
    assert event["data"]["detail"]["message"] == message


def test_a_failed_launch_is_sent_with_its_cause(server, name, hook):
    receiver = hook(actions=["launch_fail"])
    save(server.admin, name, 1)
    task = Launch(server.admin, name, "night-run").task("worker/0", "gpu1:2222")
    gather(task)
    assert task.report("exited", exit_code=3).is_success
    [event] = receiver.wait_for(1)
    assert event["text"].startswith(f"The launch night-run of cluster {name} failed: worker/0")


def test_a_success_counts_though_its_body_never_comes(server, name, hook):
    receiver = hook(status=200)
    receiver.announced_length = 10
    for number in range(2):
        save(server.admin, name, number)
    receiver.wait_for(2)
    assert receiver.versions() == [1, 2]


def test_https_is_checked_by_name_both_directly_and_through_a_proxy(tmp_path):
    # "127.1" is loopback to the resolver, but only a name to the rule that keeps loopback off the proxy.
    files = certificate(tmp_path, "DNS:localhost,DNS:127.1")
    with Receiver(certificate=files) as receiver, Tunnel(receiver) as proxy:
        proxies = {"https_proxy": proxy.url, "http_proxy": "ftp://127.0.0.1", "no_proxy": ""}
        with Server(tmp_path / "server", SSL_CERT_FILE=files[0], **proxies) as server:

            def result(start):
                url = receiver.url.replace("https://localhost", start)
                made = server.admin.post("/webhooks", json={"url": url}).json()
                return server.admin.post(f"/webhooks/{made['id']}/test").json()["result"]

            assert (result("https://localhost"), proxy.asked) == ("204 No Content", [])
            assert "certificate" in result("https://127.0.0.1")
            assert result("https://127.1") == "204 No Content"
            assert proxy.asked == [f"127.1:{receiver.server_port}"]
            assert "http_proxy" in result("http://127.1")


def test_every_action_has_a_sentence():
    assert set(SENTENCES) == set(ACTIONS)


def test_a_webhook_is_made_tested_and_removed_on_the_command_line(sqlite_server, name, tmp_path):
    admin = Terminal(tmp_path, sqlite_server)
    with Receiver() as receiver:
        made = admin.json("webhook", "add", "-", "--scope", name, stdin=f"{receiver.url}\n")
        assert admin.json("webhook", "add", receiver.url, "--scope", name) == made
        assert "204" in admin.run("webhook", "test", made["id"]).stdout
        assert [event["type"] for event in receiver.accepted()] == ["test"]
    assert "Cannot connect" in admin.run("webhook", "test", made["id"], status=1).stderr
    assert "Cannot connect" in admin.run("webhook", "list").stdout
    admin.run("webhook", "remove", made["id"])
    assert sqlite_server.admin.delete(f"/webhooks/{made['id']}").status_code == 404


@pytest.mark.parametrize(
    "terms",
    [{"url": "ftp://localhost/x"}, {"url": "localhost/x"}, {"url": "http://"}, {"url": "http://localhost:99999"},
     {"actions": []}, {"actions": ["saved"]}, {"scope": "A B"}, {"scope": "a*", "actions": ["token_create"]}],
)  # fmt: skip
def test_a_webhook_that_could_not_work_is_refused(sqlite_server, terms):
    assert (
        sqlite_server.admin.post("/webhooks", json={"url": "http://127.0.0.1:9"} | terms).status_code == 422
    )


@pytest.mark.parametrize(
    "host",
    ["169.254.0.1", "2851995649", "0xa9fe0001", "[fe80::1]", "[fe80::1%25lo]", "[::ffff:169.254.0.1]",
     "[64:ff9b::a9fe:1]"],
)  # fmt: skip
def test_a_link_local_address_is_refused_however_it_is_spelt(host):
    """The check only reads the address, and opens no connection."""
    with pytest.raises(Invalid, match="link-local"):
        targets.checked_url(f"http://{host}/hook")


def test_a_name_is_refused_if_any_of_its_addresses_is_link_local(monkeypatch):
    answers = [
        (socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, 0)) for host in ("127.0.0.1", "169.254.0.1")
    ]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
    with pytest.raises(Invalid, match="link-local"):
        targets.addresses_of(httpx.URL("https://hooks.example/x"))
