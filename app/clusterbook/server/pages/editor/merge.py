"""Carries an edit over to a version that someone else saved in the meantime."""

import json
from dataclasses import dataclass
from typing import Any

from clusterbook.findings import Report
from clusterbook.server.pages.editor.clashes import Clash, Clashes, Side, both_changed
from clusterbook.server.pages.editor.controls import CONFIG, FILTERS
from clusterbook.server.pages.editor.merge_tasks import has_gaps, merge_tasks
from clusterbook.wire import json_reader, json_syntax
from clusterbook.wire.addresses import is_open
from clusterbook.wire.json_writer import field_to_json, to_json
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import Topology, add_job, topology


@dataclass(frozen=True)
class Content:
    """All that a version holds and an edit can change."""

    message: Message
    strategy: str | None = None
    profile: str | None = None  # Such as "wan@3", if the transport options are that profile's.

    @property
    def transport(self) -> dict[str, Any] | None:
        """A cluster's RPCOptions as JSON, if it has any."""
        config = self.message.default_session_config
        return to_json(config.rpc_options) if config.HasField("rpc_options") else None


def merge(base: Content, mine: Content, theirs: Content, clashes: Clashes) -> Content:
    """Both sides' changes. What both changed goes to `clashes`, which knows the user's choices."""
    merged = new(mine.message.DESCRIPTOR.name)
    _fill(merged, _merge_options("", _options(base), _options(mine), _options(theirs), clashes))
    if merged.DESCRIPTOR.name != "ServerDef":
        return Content(merged)
    jobs = _merge_jobs(topology(base.message), topology(mine.message), topology(theirs.message), clashes)
    for name, tasks in jobs.items():
        add_job(merged, name, tasks)
    profile, transport = _merge_transport(base, mine, theirs, clashes)
    if transport is not None:
        _fill(merged, {CONFIG: {"rpc_options": transport}})
    return Content(merged, clashes.merge("strategy", base.strategy, mine.strategy, theirs.strategy), profile)


def _merge_jobs(base: Topology, mine: Topology, theirs: Topology, clashes: Clashes) -> Topology:
    dropped = _settle_moves(base, mine, theirs, clashes)
    merged = {}
    for job in mine | theirs:
        tasks = merge_tasks(job, base.get(job), mine.get(job), theirs.get(job), clashes)
        if tasks is not None:
            kept = {index: address for index, address in tasks.items() if address not in dropped}
            merged[job] = kept if has_gaps(tasks) else dict(enumerate(kept.values()))
    return merged


def _settle_moves(base: Topology, mine: Topology, theirs: Topology, clashes: Clashes) -> set[str]:
    """Finds the hosts that one side moved to another job and the other removed. Returns those to remove."""
    my_jobs, their_jobs = _job_by_address(mine), _job_by_address(theirs)
    dropped = set()
    for address, job in _job_by_address(base).items():
        my_job, their_job = my_jobs.get(address), their_jobs.get(address)
        if both_changed(job, my_job, their_job) and None in (my_job, their_job):
            moved = f"moved to {my_job or their_job}"
            remover: Side = "theirs" if my_job else "mine"
            if clashes.choose(Clash(f"{address} in {job}", my_job and moved, their_job and moved)) == remover:
                dropped.add(address)
    return dropped


def _job_by_address(jobs: Topology) -> dict[str, str]:
    return {address: job for job, tasks in jobs.items() for address in tasks.values() if not is_open(address)}


def _merge_transport(
    base: Content, mine: Content, theirs: Content, clashes: Clashes
) -> tuple[str | None, Any]:
    """A profile sets all of the transport options, so taking one clashes with any other change to them."""
    if {mine.profile, theirs.profile} <= {base.profile, None}:
        options = _merge_options(
            f"{CONFIG}.rpc_options", base.transport, mine.transport, theirs.transport, clashes
        )
        return base.profile if mine.profile == theirs.profile == base.profile else None, options
    return clashes.merge(
        "the transport options",
        (base.profile, base.transport),
        (mine.profile, mine.transport),
        (theirs.profile, theirs.transport),
        lambda transport: f"from the profile {transport[0]}" if transport[0] else transport[1],
    )


def _merge_options(path: str, base: Any, mine: Any, theirs: Any, clashes: Clashes) -> Any:
    """Merges JSON values key by key. None is a value that is not set, and a list is one value."""
    sides = (base, mine, theirs)
    if not both_changed(*sides) or not all(isinstance(side, dict | None) for side in sides):
        return clashes.merge(path, base, mine, theirs)
    # Clearing a message's only option removes the message, which says nothing about its other options.
    base, mine, theirs = (side or {} for side in sides)
    merged = {}
    for key in mine | theirs:
        inner = f"{path}.{key}" if path else key
        value = _merge_options(inner, base.get(key), mine.get(key), theirs.get(key), clashes)
        if value is not None:
            merged[key] = value
    return merged or None


def _options(content: Content) -> dict[str, Any]:
    """The message as JSON, without the jobs and the transport options, and with the filters by job."""
    options = {
        field.name: field_to_json(field, value)
        for field, value in content.message.ListFields()
        if field.name != "cluster"
    }
    if options.get(CONFIG, {}).pop("rpc_options", None) is not None and not options[CONFIG]:
        del options[CONFIG]
    listed = options.get(FILTERS, {}).get("jobs", [])
    by_name = {job.get("name", ""): job for job in listed}
    if listed and len(by_name) == len(listed):
        options[FILTERS]["jobs"] = by_name
    return options


def _fill(message: Message, options: dict[str, Any] | None) -> None:
    options = options or {}
    if isinstance(by_name := options.get(FILTERS, {}).get("jobs"), dict):
        options[FILTERS]["jobs"] = [job | {"name": name} for name, job in by_name.items()]
    report = Report()
    # The reader takes fractions only as `load` makes them.
    json_reader.fill(message, json_syntax.load(json.dumps(options), report), report)
    report.raise_errors()
