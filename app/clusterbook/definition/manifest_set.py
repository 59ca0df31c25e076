"""Reads the manifests of several files as one set, for `check` and `apply`."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clusterbook.api_types.common import Finding
from clusterbook.definition.manifests import Manifest, read_manifests
from clusterbook.errors import Invalid
from clusterbook.findings import bad_parameter, in_file, refusal
from clusterbook.text import printable
from clusterbook.wire.limits import MAX_DOCUMENTS
from clusterbook.wire.topology import task_count

MAX_TASKS_IN_ALL = 1_000_000


@dataclass
class ManifestSet:
    # Each with its file. Profiles come first, since clusters use them.
    manifests: list[tuple[str, Manifest]] = field(default_factory=list)
    # The errors of files that gave no manifest. A manifest's own faults wait in its report.
    unreadable: list[Finding] = field(default_factory=list)


def read_set(files: Iterable[tuple[str, bytes]]) -> ManifestSet:
    found = ManifestSet()
    places: dict[tuple[str, str], str] = {}
    tasks = 0
    for file, data in files:
        try:
            manifests = read_manifests(data, file)
            if not manifests:
                raise refusal("manifest", "", 'There is no manifest here. One starts with "kind: Cluster".')
        except Invalid as error:
            found.unreadable += in_file(error.findings, file)
            continue
        for manifest in manifests:
            if first := places.get((manifest.kind, manifest.name)):
                manifest.imported.report.error(
                    "manifest_name", "/name", f'"{manifest.name}" is also described at {first}. Keep one.'
                )
            else:
                places[manifest.kind, manifest.name] = f"{printable(file)}:{manifest.line}"
            if manifest.kind == "clusters":
                tasks += task_count(manifest.imported.message)
            found.manifests.append((file, manifest))
        _check_limit(len(found.manifests), MAX_DOCUMENTS, "manifests")
        _check_limit(tasks, MAX_TASKS_IN_ALL, "tasks")
    found.manifests.sort(key=lambda entry: entry[1].kind != "profiles")
    return found


def _check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise bad_parameter(
            f"The files have more than {limit:,} {what} in all, which is the limit. "
            "Give fewer of them at a time."
        )
