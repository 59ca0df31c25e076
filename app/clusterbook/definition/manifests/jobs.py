"""A manifest's `jobs`. Each is an entry of a host list, a list of entries, or either under a first index."""

from collections.abc import Iterator
from typing import Any

from clusterbook.definition.host_ranges import BadEntry, content_lines, expand
from clusterbook.definition.yaml_syntax import Mapping, Sequence
from clusterbook.findings import Report, child
from clusterbook.text import quote
from clusterbook.wire.addresses import replica_count
from clusterbook.wire.json_scalars import BadValue, read_index, wrong_type
from clusterbook.wire.limits import MAX_INDEX, check_task_count
from clusterbook.wire.schema import Message
from clusterbook.wire.topology import Tasks, add_job


class JobsReader:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.address_count = 0
        # The line of each job, and of each of its tasks, in the order of the message's jobs.
        self.lines: list[tuple[int, dict[int, int]]] = []

    def read(self, jobs: Any, server_def: Message) -> None:
        if not isinstance(jobs, Mapping):
            wrong_type('jobs like "worker: gpu[01-08]:2222"', jobs).report(self._report, "/cluster")
            return
        check_task_count(len(jobs))
        for name in sorted(jobs):
            if jobs[name] is not None:  # As in a TF_CONFIG, a job that is null is no job.
                add_job(server_def, name, self._read_job(name, jobs[name], jobs.lines[name]))

    def _read_job(self, name: str, job: Any, job_line: int) -> Tasks:
        pointer = f"/cluster/job/{len(self.lines)}/tasks"
        tasks: Tasks = {}
        task_lines: dict[int, int] = {}
        self.lines.append((job_line, task_lines))
        index = 0
        for first_index, entry, line in _entries(job, job_line):
            try:
                index = index if first_index is None else read_index(name, first_index)
                for address in self._expand(entry):
                    if index in tasks:
                        raise BadValue(
                            "duplicate_key",
                            f"Task {index} of job {quote(name)} is also given on line {task_lines[index]}. "
                            "Change an index, or shorten a range.",
                        )
                    if index > MAX_INDEX:
                        raise BadValue(
                            "bad_key", f"{index} is too large for a task's index. Use a lower one."
                        )
                    tasks[index], task_lines[index] = address, line
                    index += 1
            except BadValue as fault:
                code, message = fault.args
                self._report.error_at(line, code, child(pointer, index), message)
        return tasks

    def _expand(self, entry: Any) -> list[str]:
        if not isinstance(entry, str):
            raise wrong_type('an address such as "gpu01:2222", with no space after its colon', entry)
        addresses: list[str] = []
        for _, line in content_lines(entry):
            try:
                found = expand(line, self.address_count)
            except BadEntry as fault:
                raise BadValue("syntax", f"{fault}.") from None
            self.address_count += sum(map(replica_count, found))
            addresses += found
        return addresses or [""]  # The rules name an empty address.


def _entries(job: Any, line: int) -> Iterator[tuple[str | None, Any, int]]:
    """Each entry, with the index that is written before it, if any, and its line."""
    if isinstance(job, Mapping):
        for first_index, value in job.items():
            for position, (entry, entry_line) in enumerate(_listed(value, job.lines[first_index])):
                yield None if position else first_index, entry, entry_line
    else:
        for entry, entry_line in _listed(job, line):
            yield None, entry, entry_line


def _listed(value: Any, line: int) -> list[tuple[Any, int]]:
    return list(zip(value, value.lines, strict=True)) if isinstance(value, Sequence) else [(value, line)]
