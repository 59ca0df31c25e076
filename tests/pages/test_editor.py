import json

import pytest
from hypothesis import assume, example, given, settings

from tests.pages.visitor import form_of
from tests.support.cases import hosts, server_def
from tests.support.servers import unique
from tests.support.strategies import clusters

WORKERS = "job-0-addresses"


def with_config(config):
    return server_def({"default_session_config": config}, worker=["a:1"])


@pytest.fixture
def editor(admin, api, name):
    api.save(name, server_def(worker=["a:1", "b:1"]))
    return admin.get(f"/clusters/{name}/edit")


@pytest.fixture
def stored(api, name):
    return lambda: api.get(f"/clusters/{name}").json()


@settings(max_examples=80)
@given(clusters())
@example(with_config({}))
@example(with_config({"gpu_options": {}, "rpc_options": {}, "experimental": {}}))
@example(with_config({"gpu_options": {"per_process_gpu_memory_fraction": -0.0}, "device_count": {"GPU": 0}}))
@example(with_config({"gpu_options": {"allocator_type": "\r\n</textarea>&amp;é\0", "allow_growth": True}}))
@example(server_def({"cluster_device_filters": {}}, worker={2**31 - 1: "a:1"}))
@example(server_def(**{f"job{number}": [f"a:{number + 1}"] for number in range(250)}))
def test_opening_and_saving_changes_nothing(admin, api, cluster):
    name = unique()
    assume(api.put(f"/clusters/{name}", json=cluster).is_success)
    previewed = admin.submit(admin.get(f"/clusters/{name}/edit"), action="preview")
    assert "there is nothing to save" in previewed.text
    admin.submit(previewed, action="save")
    assert api.get(f"/clusters/{name}").json()["version"] == 1
    assert admin.get(f"/clusters/{name}").status_code == 200


def test_only_what_was_previewed_is_saved(admin, editor, stored):
    previewed = admin.submit(editor, {WORKERS: "c:1"}, action="preview")
    again = admin.submit(previewed, {WORKERS: "d:1"}, action="save", message="kept")
    assert "differs from the last preview" in again.text
    assert stored()["version"] == 1
    admin.submit(again, action="save")
    assert stored()["message"] == "kept"
    assert stored()["definition"]["cluster"] == server_def(worker=["d:1"])["cluster"]


def test_a_save_that_is_sent_twice_makes_one_version(admin, editor, name, stored):
    previewed = admin.submit(editor, {WORKERS: "c:1"}, action="preview")
    landed = [admin.submit(previewed, action="save").url.path for _ in range(2)]
    assert (landed, stored()["version"]) == ([f"/clusters/{name}"] * 2, 2)


def test_every_fault_stands_beside_its_field_with_what_was_typed(admin, editor):
    typed = {WORKERS: "\ngpu[3-1]", "port": "x", "rest": "nope: 1", "filters": "?", "CPU": "0"}
    refused = admin.submit(editor, typed, action="preview")
    assert refused.status_code == 422
    assert typed.items() <= form_of(refused)[1].items()
    for field in typed:
        assert f'aria-describedby="{field}-notes" aria-invalid' in refused.text


def test_a_topology_keeps_the_options_and_a_bad_file_stays_in_the_box(admin, editor):
    refused = admin.submit(editor, upload=("c.json", b'{"ps": ["no-port"]}'), action="load", GPU="2")
    assert form_of(refused)[1]["paste"] == '{"ps": ["no-port"]}'
    fields = form_of(admin.submit(refused, paste='{"ps": ["p:1"]}', action="load"))[1]
    assert [fields[name] for name in ("job-0-name", WORKERS, "GPU", "paste")] == ["ps", "p:1", "2", ""]


def test_an_expired_sign_in_loses_neither_fields_nor_an_upload(sqlite_server, visit, editor, name, stored):
    token = sqlite_server.token("editor")
    visitor = visit(token)
    visitor.post("/logout")
    asked = visitor.submit(editor, upload=("hosts.txt", b"n[1-3]"), action="preview", GPU="2")
    mistyped = visitor.submit(asked, token="wrong")
    too_weak = visitor.submit(mistyped, token=sqlite_server.token("reader"))
    assert [page.status_code for page in (asked, mistyped, too_weak)] == [401, 401, 403]
    previewed = visitor.submit(too_weak, token=token)
    assert token not in previewed.text
    visitor.submit(previewed, action="save")
    assert stored()["task_count"] == 3
    assert stored()["definition"]["default_session_config"] == {"device_count": {"GPU": 2}}


def test_a_lost_race_keeps_both_changes_and_names_the_clash(admin, api, editor, name, stored):
    previewed = admin.submit(editor, {WORKERS: "mine:1 b:1"}, action="preview")
    api.save(name, server_def(worker=["theirs:1", "b:1", "c:1"]), strategy="multi_worker")
    raced = admin.submit(previewed, action="save")
    assert (raced.status_code, stored()["version"]) == (409, 2)
    assert "You both changed 1 value." in raced.text
    admin.submit(raced, action="save")
    assert stored()["definition"]["cluster"] == server_def(worker=["mine:1", "b:1", "c:1"])["cluster"]
    assert stored()["strategy"] == "multi_worker"


def test_a_new_cluster_cannot_take_a_name_in_use(admin, editor, name, stored):
    refused = admin.save(admin.get("/new/clusters"), name=name, paste="z:1")
    assert "There is already a cluster" in refused.text
    assert (form_of(refused)[1][WORKERS], stored()["version"]) == ("z:1", 1)


def test_a_profile_is_made_used_and_brought_up_to_date(admin, editor, name, stored):
    admin.save(admin.get("/new/profiles"), name=name, compression_algorithm="gzip")
    admin.save(editor, profile=f"{name}@1")
    admin.save(admin.get(f"/clusters/{name}/edit"), GPU="1")
    assert (stored()["version"], stored()["profile"]) == (3, f"{name}@1")
    page = admin.save(admin.get(f"/profiles/{name}/edit"), cache_rpc_response="on")
    assert "1 version behind" in page.text
    assert "behind" not in admin.submit(page).text
    options = stored()["definition"]["default_session_config"]["rpc_options"]
    assert options == {"compression_algorithm": "gzip", "cache_rpc_response": True}


def test_ten_thousand_tasks_make_a_small_page_and_still_save(admin, api, name, stored):
    # Stepping by two defeats ranges, and the long names take the field past the parser's default limit.
    workers = hosts(20_000, "long-" * 10 + "name." + "x" * 50)[::2]
    api.save(name, json.dumps({"worker": workers[:9000], "ps": workers[9000:]}))
    for page in ("", "/blame", "/diff"):
        assert len(admin.get(f"/clusters/{name}{page}").raise_for_status().content) < 300_000
    editor = admin.get(f"/clusters/{name}/edit")
    admin.save(editor, {WORKERS: form_of(editor)[1][WORKERS] + "\nextra:1"})
    assert stored()["task_count"] == 10_001
