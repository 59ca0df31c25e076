import json
import re

import pytest
import yaml
from hypothesis import given, reject

from clusterbook.definition.draft import prepare
from clusterbook.definition.importers import guess_form, read
from clusterbook.definition.manifests import holds_manifest, read_manifests, write_manifest
from clusterbook.errors import Invalid
from clusterbook.wire.topology import topology
from tests.support.cases import ROOT, load, server_def
from tests.support.core import convert, draft, findings
from tests.support.strategies import clusters, json_of

BOTH, SHAPES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "manifests.md").read_text(), re.DOTALL)
PROFILE, RESNET = BOTH.split("---\n")


def test_the_documented_file_holds_a_profile_and_a_cluster():
    profile, cluster = read_manifests(BOTH.encode())
    assert (profile.kind, profile.name, profile.line) == ("profiles", "wan", 1)
    assert (cluster.kind, cluster.name, cluster.line) == ("clusters", "resnet", 6)
    imported = cluster.imported
    assert (imported.strategy, imported.profile, imported.labels) == ("parameter_server", "wan", ("prod",))
    made = prepare(imported, profile=prepare(profile.imported).message)
    jobs, config = topology(made.message), made.message.default_session_config
    assert (jobs["chief"], jobs["ps"][1], jobs["worker"][63]) == ({0: "head:2222"}, "ps2:2222", "gpu64:2222")
    assert (config.intra_op_parallelism_threads, config.rpc_options.compression_algorithm) == (16, "gzip")


def test_the_documented_ways_to_write_a_job():
    assert topology(draft(SHAPES, "manifest").message) == {
        "empty": {},
        "mirrored": {0: "a1:2222,b1:2222", 1: "a2:2222,b2:2222"},
        "pool": {0: "*", 1: "*:2222+"},
        "six": {0: "[2001:db8::1]:2300"},
        "sparse": {0: "gpu1:2222", 1: "gpu2:2222", 2: "gpu3:2222", 3: "gpu4:2222", 10: "spare:2222"},
    }


def test_ranges_are_folded():
    written = yaml.safe_load(write_manifest(draft(RESNET, "manifest").message, "resnet", labels=["prod"]))
    assert (written["jobs"]["worker"], written["labels"]) == ("gpu[01-64]:2222", ["prod"])


@given(clusters(), json_of("RPCOptions"))
def test_a_written_manifest_reads_back_as_the_same_bytes(value, options):
    try:
        plain = draft(value)
    except Invalid:
        reject()
    assert draft(write_manifest(plain.message, "a"), "manifest").body == plain.body

    profile = draft(options | {"compression_algorithm": "gzip", "compression_level": 1}, message="RPCOptions")
    assert draft(write_manifest(profile.message, "p"), "manifest", message="RPCOptions").body == profile.body
    made = draft(value, profile=profile.message)
    written = write_manifest(made.message, "a", profile="p@1")
    assert draft(written, "manifest", profile=profile.message).body == made.body


@pytest.mark.parametrize("word", ["true", "null", "no", "010", "1e3", "y"])
def test_names_that_yaml_could_take_for_something_else_survive(word):
    config = {"device_count": {word: 1, "<<": 2}, "gpu_options": {"allocator_type": word}}
    job = word if word.isalpha() else "w"
    made = draft(server_def({"default_session_config": config}, **{job: ["a:2222", "*", "*+"]}))
    [manifest] = read_manifests(write_manifest(made.message, word, profile=None, labels=[f"{word}x"]))
    assert (manifest.name, prepare(manifest.imported).body) == (word, made.body)


@pytest.mark.parametrize(
    ("old", "new", "line", "mentions"),
    [
        ("kind: Cluster", "kind: Clustr", 6, 'Did you mean "Cluster"'),
        ("name: resnet", "name: ResNet", 7, "cannot name a cluster"),
        ("name: resnet", "name: {{ name }}", 7, "placeholder"),
        ("name: resnet\n", "", 6, "no name"),
        ("parameter_server", "parameter-server", 8, "no strategy"),
        ("strategy:", "stratgy:", 8, 'Did you mean "strategy"'),
        ("profile: wan", "protocol: grpc", 9, 'under "options"'),
        ("profile: wan", "profile: wan@", 9, "cannot name"),
        ("chief:", "master:", 11, "master"),
        ("head:2222", "*", 11, "in quotes"),
        ("head:2222", "${HEAD}:2222", 11, "placeholder"),
        ("head:2222", '""', 11, "empty"),
        ("head:2222", "4", 11, "a number for its host"),
        ("  chief", "<<<<<<< HEAD\n  chief", 11, "merge conflict"),
        ("---\n", "", 5, '"---"'),
        ("  chief", "\tchief", 11, "tabs"),
        ("parameter_server", "multi_worker", 12, '"ps"'),
        ("ps[1-2]", "ps[2-1]", 12, "backwards"),
        ('["ps[1-2]:2222"]', "[ps[1-2]:2222]", 12, "in quotes"),
        ('["ps[1-2]:2222"]', '\n    0: "ps[1-2]"\n    1: spare', 14, "also given on line 13"),
        ("  ps:", "  chief:", 12, "twice"),
        (' ["gpu[01-64]:2222"]', "\n  - gpu1\n  - gpu2\n  - GPU1", 16, "also the address"),
        (' ["gpu[01-64]:2222"]', "\n  - gpu1\n  - gpu2: 2222", 15, "no space"),
        ("gpu[01-64]", "gpu[1-999999999]", 10, "more than 100,000 tasks"),
        ("{intra_op_parallelism_threads: 16}", "\n    intraOpParallelismThreads: -1", 16, "aborts"),
        ("{intra_op_parallelism_threads: 16}", "\n    intra_op: 1", 16, "no field"),
        ("{intra_op_parallelism_threads: 16}", "\n    rpc_options: {}", 16, "would replace"),
        ("default_session_config:", "cluster:", 15, 'under "jobs"'),
        ("[prod]", "\n- prod\n- latest", 18, "cannot name a label"),
        ("[prod]", "!include labels.yaml", 16, "tag"),
    ],
)
def test_a_finding_gives_the_file_and_the_line(old, new, line, mentions):
    with pytest.raises(Invalid) as refused:
        prepare(read_manifests(BOTH.replace(old, new).encode(), "ml/resnet.yaml")[1].imported)
    [finding] = refused.value.findings
    assert (finding["file"], finding["line"]) == ("ml/resnet.yaml", line)
    assert finding["message"].startswith(f"ml/resnet.yaml:{line}: ")
    assert mentions in finding["message"]


def test_a_null_job_is_no_job_and_a_fraction_needs_no_zero():
    options = "{default_session_config: {gpu_options: {per_process_gpu_memory_fraction: .5}}}"
    made = draft(f"kind: Cluster\nname: a\njobs:\n  ps:\n  worker: a\noptions: {options}", "manifest")
    assert (topology(made.message), made.findings) == ({"worker": {0: "a:2222"}}, [])
    assert made.message.default_session_config.gpu_options.per_process_gpu_memory_fraction == 0.5


def test_a_file_of_too_many_manifests_is_refused():
    with pytest.raises(Invalid, match="more than 20,000 YAML documents"):
        read_manifests(b"kind: Profile\nname: a\n---\n" * 20_001)


def test_one_manifest_of_several_keeps_its_lines():
    text = BOTH.replace("head:2222", "head:22") + "---\n" + SHAPES
    profile, cluster, shapes = read_manifests(text.encode())
    [finding] = findings(cluster.text, "manifest")
    assert (finding["line"], finding["message"][:9]) == (11, "Line 11: ")
    assert (profile.text, shapes.text.strip()) == (PROFILE, "---\n" + SHAPES.strip())


@pytest.mark.parametrize(("text", "mentions"), [(BOTH, "wan, resnet"), (PROFILE, "a profile"), ("", "no")])
def test_a_save_takes_exactly_one_manifest_of_its_kind(text, mentions):
    [finding] = findings(text, "manifest")
    assert finding["code"] == "manifest"
    assert mentions in finding["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("filename", ["", "resnet.yaml"])
def test_a_manifest_is_told_from_a_tfjob(encoding, filename):
    saved = RESNET.replace("\n", "\r\n").encode(encoding)
    assert guess_form("ServerDef", saved, filename) == "manifest"
    assert draft(saved, "manifest").body == draft(RESNET, "manifest").body
    tfjob = next(case["input"] for case in load("inputs") if case["from"] == "tfjob")
    assert guess_form("ServerDef", tfjob.encode(encoding), filename) == "tfjob"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RESNET.replace("Cluster", "Clustr"), True),
        (RESNET.replace("kind: Cluster\n", ""), True),
        ("kind: Profil\nname: wan\noptions: {compression_level: 1}", True),
        ("name: b\njobs: {worker: a}", True),
        ("apiVersion: kubeflow.org/v1\nkind: Profile\nmetadata: {name: vision}\n", False),
        ("name: CI\non: push\njobs:\n  test:\n    strategy: {}\n", False),
    ],
)
def test_manifests_are_told_from_other_yaml(text, expected):
    assert holds_manifest(text.encode()) == expected


@pytest.mark.parametrize(
    "text",
    [
        'kind: Cluster\nname: a\njobs: {"ps": ["a:2222"]}\nstrategy: multi_worker',
        json.dumps(yaml.safe_load(RESNET)),
    ],
)
def test_a_manifest_that_is_sent_as_json_keeps_its_strategy(text):
    assert read("ServerDef", text.encode(), "json").strategy == yaml.safe_load(text)["strategy"]


def test_any_form_converts_to_a_manifest():
    written = convert("ServerDef", "gpu[1-4]", "hostlist", "manifest")
    assert yaml.safe_load(written)["jobs"] == {"worker": "gpu[1-4]:2222"}


@pytest.mark.parametrize(
    ("first", "step", "code"),
    [("[x, x]", "[*a{0}, *a{0}]", "too_many_values"), ("[x]", "[*a{0}]", "too_deep")],
)
def test_aliases_are_measured_without_being_written_out(first, step, code):
    chain = "".join(f"a{n + 1}: &a{n + 1} {step.format(n)}\n" for n in range(40))
    assert [finding["code"] for finding in findings(f"a0: &a0 {first}\n{chain}", "manifest")] == [code]


def test_the_ranges_of_a_whole_file_are_limited():
    text = "---\nkind: Cluster\nname: a\njobs: {worker: 'gpu[1-100000]'}\n" * 1000
    with pytest.raises(Invalid, match="1,000,000 values"):
        read_manifests(text.encode())
