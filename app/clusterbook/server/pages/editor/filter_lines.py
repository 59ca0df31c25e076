"""A cluster's device filters as the lines that a person edits, such as `worker/0-3: /job:ps /job:chief`.

What lines cannot say, such as a job listed twice, is written and read as JSON.
"""

import re
from contextlib import suppress
from itertools import groupby

from clusterbook.definition.host_ranges import content_lines
from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.text import quote, runs
from clusterbook.wire import formats
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import check_task_count, check_value_count
from clusterbook.wire.schema import Message, new, sorted_map

_LINE = re.compile(r"\s*+(\w++)/([0-9]{1,9})(?:-([0-9]{1,9}))?\s*+:(.*)", re.ASCII)


def read_filters(text: str) -> Message:
    """A ClusterDeviceFilters."""
    if text.lstrip().startswith("{"):
        report = Report()
        filters = formats.read("ClusterDeviceFilters", text.encode(), "json", report)
        report.raise_errors()
        return filters
    filters = new("ClusterDeviceFilters")
    jobs: dict[str, Message] = {}
    task_total = filter_total = 0
    for number, line in content_lines(text):
        found = _LINE.fullmatch(line)
        indices = range(int(found[2]), int(found[3] or found[2]) + 1) if found else None
        if not found or not indices:
            problem = f'{quote(line)} is not like "worker/0: /job:ps" or "worker/0-3: /job:ps /job:chief"'
            raise syntax_error("as device filters", number, 1, problem)
        names = found[4].replace(",", " ").split()
        task_total += len(indices)
        filter_total += len(indices) * len(names)
        check_task_count(task_total)
        check_value_count(filter_total)
        if found[1] not in jobs:
            jobs[found[1]] = filters.jobs.add(name=found[1])
        for index in indices:
            jobs[found[1]].tasks[index].device_filters.extend(names)
    return filters


def write_filters(filters: Message) -> str:
    """Never empty, so that empty text can stand for having no such message."""
    lines = []
    for job in filters.jobs:
        tasks = {index: " ".join(task.device_filters) for index, task in sorted_map(job.tasks).items()}
        for names, indices in groupby(tasks, tasks.__getitem__):
            for low, high in runs(list(indices)):
                span = low if low == high else f"{low}-{high}"
                lines.append(f"{job.name}/{span}: {names}".rstrip())
    text = "\n".join(lines)
    with suppress(Invalid):
        if text and read_filters(text) == filters:
            return text
    return formats.write(filters, "json").decode()
