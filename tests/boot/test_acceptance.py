"""TensorFlow takes what Clusterbook accepts and writes."""

import itertools
import json

from hypothesis import Phase, given, settings

from clusterbook.wire.roster import Selector
from clusterbook.wire.task_encoder import TaskEncoder
from tests.boot.support import PROGRAMS
from tests.support.cases import hosts, server_def
from tests.support.core import draft, faults, findings
from tests.support.servers import free_port
from tests.support.strategies import clusters

PARTS = """
    / /job:ps /job:Ps_2 /job:* /job: /job:2x /job:_x /job:a-b /job:é /replica:0 /replica:* /replica: /task:0
    /task:007 /task:* /task:-1 /task:+1 /task:x /task: /task:4294967296 /device:CPU:0 /device:CPU
    /device:CPU:* /device:CPU: /device:* /device:*:0 /device:cpu:0 /device:XLA_CPU:1 /device: /cpu:0 /CPU:*
    /gpu:1 /GPU:0 /cpu /Cpu:0 /tpu:0 job:ps CPU:0 ps /Job:ps /host:0 *
""".split()  # noqa: SIM905
DEVICE_NAMES = ["", " /job:ps", "/job:ps ", *PARTS, *map("".join, itertools.product(PARTS, repeat=2))]


def test_tf_config_loads_in_tensorflows_resolver(sqlite_server, processes, name):
    jobs = {"chief": {"0": "c:1"}, "worker": dict(zip(map(str, range(12)), hosts(12), strict=True))}
    jobs["ps"] = {"2": "[2001:db8::1]:1", "10": "p:1"}
    sqlite_server.admin.save(name, server_def(**jobs))
    tasks = [("chief", 0), ("worker", 11), ("ps", 2), ("ps", 10)]
    texts = [sqlite_server.admin.get(f"/clusters/{name}/tasks/{j}/{i}?as=tf_config").text for j, i in tasks]
    assert processes.start(PROGRAMS / "resolve.py", *texts).json() == [
        {"jobs": jobs, "task": [job, index], "master": jobs[job][str(index)]} for job, index in tasks
    ]


def bootable_sample():
    """One task of each generated definition that the rules accept, moved to free loopback ports."""
    sample = []

    @settings(max_examples=80, phases=[Phase.generate])
    @given(clusters())
    def collect(definition):
        definition = json.loads(json.dumps(definition)) | {"protocol": "grpc"}  # Others need a custom build.
        if definition.get("port"):
            definition["port"] = free_port()
        for job in definition["cluster"]["job"]:
            for index, address in job["tasks"].items():
                job["tasks"][index] = ",".join(f"localhost:{free_port()}" for _ in address.split(","))
        if not any(finding["severity"] == "error" for finding in findings(definition)):
            encoder = TaskEncoder(draft(definition).body)
            rank = len(sample) % encoder.roster.stored_size
            sample.append(encoder.server_def(Selector(None, rank)).hex())

    collect()
    return sample


def test_tensorflow_starts_what_the_rules_accept_and_reads_filters_alike(processes, terminal):
    sample = bootable_sample()
    file = terminal.write("sample.json", {"server_defs": sample, "names": DEVICE_NAMES})
    seen = processes.start(PROGRAMS / "accepts.py", file).json()
    assert seen["refused"] == {}
    assert seen["started"] == len(sample) >= 30

    def passes(text):
        definition = server_def({"default_session_config": {"device_filters": [text]}}, ps=["p:1"])
        return "filter_syntax" not in dict(faults(definition))

    assert {text: parses for text, parses in seen["parses"].items() if parses != passes(text)} == {}
