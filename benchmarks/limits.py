"""How soon an input past each limit is refused, by a server whose address space is capped at 2 GiB."""

import json
import resource
import tempfile
import time
from collections.abc import Iterator

from benchmarks.features import TFJOB
from benchmarks.processes import peak_megabytes
from clusterbook.wire import varint
from clusterbook.wire.limits import MAX_BYTES
from tests.support.cases import server_def
from tests.support.servers import Server


def _filled(start: str, unit: str, end: str = "") -> str:
    return start + unit * ((MAX_BYTES - 100) // len(unit)) + end


def _nested(tag: bytes, content: bytes) -> bytes:
    return tag + varint.encode(len(content)) + content


def _inputs() -> Iterator[tuple[str, str, str | bytes]]:
    yield "17 MiB", "json", " " * (MAX_BYTES + 2**20)
    yield "800,000 tasks", "json", json.dumps(server_def(worker=["a:1"] * 800_000))
    yield "16 MiB of brackets", "json", _filled("", "[")
    yield "16 MiB of empty objects", "json", _filled("[", "{},", "{}]")
    yield "900,000 empty objects", "json", '{"cluster": {"job": [' + "{}," * 900_000 + "{}]}}"
    yield "450,000 tasks in a Python dict", "tf_config", repr({"cluster": {"worker": ["a:1"] * 450_000}})
    yield "16 MiB of tasks", "text", _filled("cluster { job { ", 'tasks { key: 1 value: "a:1" } ', "} }")
    yield "900,000 empty tasks", "text", "cluster { job { " + "tasks {} " * 900_000 + "} }"
    yield "8 million tasks", "protobuf", _nested(b"\x0a", _nested(b"\x0a", b"\x12\x00" * 8_000_000))
    yield "8 million unknown fields", "protobuf", b"\x78\x00" * 8_000_000
    yield "a range of 10^18 hosts", "hostlist", "n[1-999999999999999999]"
    yield "16 MiB of hosts", "hostlist", _filled("", "a ")
    yield "2 billion replicas", "tfjob", TFJOB % 2_000_000_000
    aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    yield "aliases that expand to 3^40", "tfjob", f"a0: &a0 [x]\n{aliases}"
    yield "16 MiB of values", "tfjob", _filled("", "- a\n")


def rows() -> list[list[str]]:
    table = [["input", "from", "answer", "ms"]]
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (2**31, 2**31))
        for title, form, content in _inputs():
            started = time.perf_counter()
            answer = server.admin.put(f"/clusters/c?from={form}", content=content)
            elapsed = (time.perf_counter() - started) * 1000
            code = "".join(finding["code"] for finding in answer.json().get("findings", [])[:1])
            table.append([title, form, f"{answer.status_code} {code}".strip(), f"{elapsed:,.0f}"])
        table.append(["the server's peak memory", "", f"{peak_megabytes(server.process.pid):.0f} MB", ""])
    return table
