import json
import re
from concurrent.futures import ThreadPoolExecutor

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
@example(server_def(chief=["*"], ps=["*:2222"] * 3, worker=["*", "*+"]))
@example(server_def(chief={3: "*"}, ps=["*", "*:2222"], worker=["a:1", "*", "b:1,c:1", "*:02222+"]))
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


def test_a_save_that_is_sent_several_times_at_once_makes_one_version(admin, editor, name, stored):
    previewed = admin.submit(editor, {WORKERS: "c:1"}, action="preview")
    with ThreadPoolExecutor() as pool:
        pages = list(pool.map(lambda _: admin.submit(previewed, action="save"), range(4)))
    assert {(page.url.path, page.url.query) for page in pages} == {(f"/clusters/{name}", b"done=saved")}
    assert stored()["version"] == 2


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


FILTER = {"filters": "worker/0: /job:worker"}
WITHOUT_A = {WORKERS: "b:1"}


@pytest.mark.parametrize(("mine", "theirs"), [(FILTER, WITHOUT_A), (WITHOUT_A, FILTER)])
def test_a_merge_names_the_host_that_a_device_filter_lands_on(admin, editor, mine, theirs):
    admin.save(editor, theirs)
    merged = admin.submit(editor, mine, action="preview")
    assert "The new numbering changes what b:1 may see." in merged.text


@pytest.mark.parametrize(
    ("filters", "changes", "drifted"),
    [
        ("worker/0: /job:worker/task:1", {WORKERS: "a:1 c:1 b:1"}, "a:1"),
        ("worker/0: /job:worker/task:1", {WORKERS: "a:1 spare:1"}, None),
        ("worker/0-1: /job:worker", {WORKERS: "b:1 a:1"}, None),
        ("worker/1: /job:worker", {WORKERS: "b:1", "filters": "worker/0: /job:worker"}, None),
        ("ps/0: /job:worker", {WORKERS: "b:1 a:1", "filters": "worker/0: /job:worker"}, None),
        ("worker/1: /job:worker", {"filters": "worker/0: /job:worker"}, None),
    ],
)
def test_a_preview_warns_of_filters_only_if_renumbering_changes_them(
    admin, editor, filters, changes, drifted
):
    saved = admin.save(editor, filters=filters)
    previewed = admin.submit(admin.get(f"{saved.url.path}/edit"), changes, action="preview")
    assert "Preview of version 3" in previewed.text
    assert re.findall("changes what (.*) may see", previewed.text) == ([drifted] if drifted else [])


def test_a_lost_race_keeps_both_changes_and_waits_for_a_choice_in_the_clash(admin, api, editor, name, stored):
    previewed = admin.submit(editor, {WORKERS: "mine:1 b:1"}, action="preview")
    api.save(name, server_def(worker=["theirs:1", "b:1", "c:1"]), strategy="multi_worker")
    raced = admin.submit(previewed, action="save")
    assert (raced.status_code, stored()["version"]) == (409, 2)
    assert "You both changed 1 value" in raced.text
    undecided = admin.submit(raced, action="save")
    assert (undecided.status_code, stored()["version"]) == (409, 2)
    admin.save(undecided, dict.fromkeys(re.findall("choice-[0-9a-f]+", raced.text), "mine"))
    assert stored()["definition"]["cluster"] == server_def(worker=["mine:1", "b:1", "c:1"])["cluster"]
    assert stored()["strategy"] == "multi_worker"


def test_a_new_cluster_cannot_take_a_name_in_use(admin, editor, name, stored):
    refused = admin.save(admin.get("/new/clusters"), name=name, paste="z:2222")
    assert "There is already a cluster" in refused.text
    assert (form_of(refused)[1][WORKERS], stored()["version"]) == ("z:2222", 1)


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


def invalid_fields(page):
    return re.findall(r'aria-describedby="([\w-]+)-notes" aria-invalid', page.text)


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"rest": "intra_op_parallelism_threads: -1"}, "rest"),
        ({"rest": 'rpc_options { compression_algorithm: "zip" }'}, "rest"),
        ({"rest": "intra_op_parallelism_threads: 2", "intra_op_parallelism_threads": "4"}, "rest"),
        ({"rest": "allow_soft_placement: true", "CPU": "0"}, "CPU"),
        ({"profile": "unheard-of"}, "profile"),
        ({"job-0-source": "count"}, "job-0-size"),
        ({"job-0-source": "count", "job-0-size": "1e3"}, "job-0-size"),
        ({"job-0-source": "count", "job-0-size": "9" * 18}, "job-0-size"),
        ({"job-0-source": "rest", "job-0-port": "70000"}, "job-0-port"),
    ],
)
def test_a_finding_stands_beside_the_field_that_caused_it(admin, editor, typed, field):
    assert invalid_fields(admin.submit(editor, typed, action="preview")) == [field]


@pytest.mark.parametrize(
    ("strategy", "typed", "offers_a_gap"),
    [("server", "b:1", True), ("multi_worker", "b:1", False), ("server", "new:1 a:1 b:1", False)],
)
def test_a_gap_is_advised_only_where_it_would_work(admin, editor, strategy, typed, offers_a_gap):
    page = admin.submit(editor, {WORKERS: typed}, strategy=strategy, action="preview")
    assert "This renumbers" in page.text
    advised = re.findall("as in <code>(.*)</code>", page.text)
    assert bool(advised) == offers_a_gap
    for line in advised:
        followed = admin.submit(page, {WORKERS: line}, action="preview")
        assert followed.status_code == 200 and "This renumbers" not in followed.text


def test_a_binary_file_with_a_mistake_is_mended_as_text(admin, api, editor, stored):
    broken = api.post("/convert/ServerDef", json=server_def(worker=["x:99999"])).content
    refused = admin.submit(editor, upload=("cluster.pb", broken), action="load")
    assert "no usable port" in refused.text
    admin.save(refused, paste=form_of(refused)[1]["paste"].replace("99999", "9999"))
    assert stored()["definition"]["cluster"] == server_def(worker=["x:9999"])["cluster"]


def test_a_file_that_cannot_be_read_is_held_for_another_format(admin, api, editor):
    delimited = api.post("/convert/ServerDef?as=delimited", json=server_def(worker=["x:2222"])).content
    refused = admin.submit(editor, upload=("cluster.pb", delimited), action="load")
    assert "read as <code>protobuf</code>" in refused.text
    assert form_of(admin.submit(refused, {"from": "delimited"}, action="load"))[1][WORKERS] == "x:2222"


def manifest(name, more=""):
    return f"kind: Cluster\nname: {name}\nstrategy: multi_worker\njobs: {{worker: '*+'}}\n{more}"


def test_a_manifest_gives_a_new_cluster_its_name_strategy_and_profile(admin, api, name, stored):
    api.save(name, {"compression_algorithm": "gzip"}, "profiles")
    pasted = manifest(name, f"profile: {name}\nlabels: [prod]")
    previewed = admin.submit(admin.get("/new/clusters"), paste=pasted, action="preview")
    assert "read as <code>manifest</code>" in previewed.text
    assert "After saving, set prod" in previewed.text
    admin.submit(previewed, action="save")
    assert (stored()["strategy"], stored()["profile"]) == ("multi_worker", f"{name}@1")


def test_a_manifest_never_renames_what_is_edited(admin, editor, name, stored):
    previewed = admin.submit(editor, upload=("other.yaml", manifest("other").encode()), action="preview")
    assert f"is not used: this stays &#34;{name}&#34;" in previewed.text
    admin.submit(previewed, action="save")
    assert stored()["strategy"] == "multi_worker"


def test_of_several_manifests_the_one_with_the_form_s_name_is_read(admin, editor, name):
    pasted = "---\n".join([manifest("other"), manifest(name, "options: {protocol: grpc+verbs}\n")])
    assert form_of(admin.submit(editor, paste=pasted, action="load"))[1]["protocol"] == "grpc+verbs"
    refused = admin.submit(admin.get("/new/clusters"), paste=pasted, action="load")
    assert f"describes 2 clusters (other, {name})" in refused.text
    assert form_of(refused)[1]["paste"] == pasted


def test_a_profile_taken_in_an_edit_clashes_with_their_transport_option(admin, api, editor, name, stored):
    api.save(name, {"compression_algorithm": "gzip"}, "profiles")
    api.save(name, with_config({"rpc_options": {"cache_rpc_response": True}}))
    raced = admin.submit(editor, profile=f"{name}@1", action="preview")
    assert f"from the profile {name}@1" in raced.text
    admin.save(raced, dict.fromkeys(re.findall("choice-[0-9a-f]+", raced.text), "mine"))
    assert (stored()["profile"], stored()["task_count"]) == (f"{name}@1", 1)


def test_a_choice_does_not_hold_for_a_version_that_was_not_shown(admin, api, editor, name, stored):
    api.save(name, server_def(worker=["x:1", "y:1"]))
    raced = admin.submit(editor, {WORKERS: "m:1 n:1"}, action="preview")
    choices = dict.fromkeys(re.findall("choice-[0-9a-f]+", raced.text), "mine")
    choices["all-mine"] = re.search('name="all-mine" value="(.*?)"', raced.text)[1]
    api.save(name, server_def(worker=["x:1", "z:1"]))
    again = admin.submit(raced, choices)
    assert 'id="clashes"' in again.text and "z:1" in again.text
    assert form_of(again)[1]["base"] == form_of(editor)[1]["base"]


def test_an_edit_of_a_version_that_is_gone_overwrites_nothing_unasked(admin, editor):
    raced = admin.submit(editor, {WORKERS: "c:1", "base": "7-abcdef"}, action="preview")
    assert (raced.status_code, "the job worker" in raced.text) == (409, True)


def test_two_edits_of_a_profile_are_merged(admin, api, name):
    api.save(name, {"cache_rpc_response": True}, "profiles")
    editor = admin.get(f"/profiles/{name}/edit")
    api.save(name, {"cache_rpc_response": True, "compression_algorithm": "gzip"}, "profiles")
    admin.save(editor, cache_rpc_response="")
    assert api.get(f"/profiles/{name}").json()["definition"] == {"compression_algorithm": "gzip"}
