"""The addresses that Kubeflow's training operator (1.9) gives a TFJob's pods."""

import re
from typing import Any

from clusterbook.definition.host_ranges import DEFAULT_PORT
from clusterbook.definition.yaml_syntax import load_documents
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.text import did_you_mean, listing, quote
from clusterbook.wire.limits import check_task_count
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import add_job

_LONGEST_NAME = 63
_SERVICE_NAME = re.compile(r"[a-z]([a-z0-9-]*[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_ROLE_KEYS = ("replicas", "template", "restartPolicy")


def read_tfjob(text: str, report: Report) -> Message:
    manifest = _only_tfjob([document.value for document in load_documents(text, 100_000)])
    name, namespace = _name(manifest), _namespace(manifest, report)
    roles = _get(manifest, "spec", "tfReplicaSpecs")
    if not isinstance(roles, dict) or not roles:
        raise _fault("The TFJob has no roles under spec.tfReplicaSpecs. Add one, such as Worker.")
    if {"chief", "master"} <= {str(role).lower() for role in roles}:
        report.error("tfjob", "/cluster", 'Kubeflow refuses "Chief" and "Master" together. Keep one.')

    server_def = new("ServerDef")
    total = 0
    for position, role in enumerate(sorted(roles, key=lambda role: str(role).lower())):
        job, spec = str(role).lower(), roles[role]
        try:
            replicas, port = _replicas(role, spec), _port(role, spec)
        except Invalid as fault:
            report.error("tfjob", f"/cluster/job/{position}", str(fault))
            replicas, port = 0, ""
        total += replicas
        check_task_count(total)
        if len(longest := f"{name}-{job}-{max(replicas - 1, 0)}") > _LONGEST_NAME:
            raise _fault(
                f"The Service name {quote(longest)} is longer than 63 characters. Shorten {quote(name)}."
            )
        add_job(server_def, job, {i: f"{name}-{job}-{i}.{namespace}.svc:{port}" for i in range(replicas)})
    return server_def


def _fault(message: str) -> Invalid:
    return refusal("tfjob", "/cluster", message)


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _named(items: object, name: str) -> Any:
    return (
        next((item for item in items if _get(item, "name") == name), None)
        if isinstance(items, list)
        else None
    )


def _only_tfjob(documents: list[Any]) -> Any:
    """A file may hold other resources too, as documents or in the List that kubectl prints."""
    resources: list[Any] = []
    for document in documents:
        resources += items if isinstance(items := _get(document, "items"), list) else [document]
    jobs = [resource for resource in resources if _get(resource, "kind") == "TFJob"]
    if len(jobs) != 1:
        kinds = listing([quote(kind) for resource in resources if (kind := _get(resource, "kind"))])
        raise _fault(f"Expected exactly one resource of kind TFJob. The kinds in this file: {kinds}.")
    return jobs[0]


def _name(manifest: Any) -> str:
    name = _get(manifest, "metadata", "name")
    if name is None:
        raise _fault(
            "The TFJob has no metadata.name. Give it one: addresses cannot be known from a generateName."
        )
    if not isinstance(name, str) or not _SERVICE_NAME.fullmatch(name):
        raise _fault(
            f"The TFJob's name {quote(name)} cannot begin a Service name, "
            "so its addresses would never exist. "
            "Use lower-case letters, digits and hyphens, starting with a letter."
        )
    return name


def _namespace(manifest: Any, report: Report) -> str:
    namespace = _get(manifest, "metadata", "namespace")
    if not namespace:
        report.warning(
            "tfjob_namespace",
            "/cluster",
            'The TFJob names no namespace, so its addresses are in "default". '
            "Set metadata.namespace if it runs elsewhere.",
        )
        return "default"
    if not isinstance(namespace, str) or not _NAMESPACE.fullmatch(namespace):
        raise _fault(f"{quote(namespace)} is not a namespace. Use lower-case letters, digits and hyphens.")
    return namespace


def _replicas(role: str, spec: Any) -> int:
    for key in spec if isinstance(spec, dict) else ():
        if key not in _ROLE_KEYS:
            raise _fault(
                f"Role {quote(role)} has the unknown key {quote(key)}.{did_you_mean(str(key), _ROLE_KEYS)}"
            )
    replicas = _get(spec, "replicas")
    if replicas is None:
        return 1
    # YAML reads a number with a leading zero as octal, which is never what a person means.
    if not isinstance(replicas, str) or not re.fullmatch(r"0|[1-9][0-9]{0,29}", replicas.strip()):
        raise _fault(f"Role {quote(role)} has {quote(replicas)} replicas. Give a whole number, such as 4.")
    return int(replicas)


def _port(role: str, spec: Any) -> str:
    container = _named(_get(spec, "template", "spec", "containers"), "tensorflow")
    if container is None:
        raise _fault(
            f'Role {quote(role)} has no container named "tensorflow", which Kubeflow requires. Rename it.'
        )
    named = _named(container.get("ports"), "tfjob-port")
    port = str(DEFAULT_PORT) if named is None else named.get("containerPort")
    if not isinstance(port, str) or not re.fullmatch(r"[1-9][0-9]{0,4}", port.strip()) or int(port) > 65535:
        raise _fault(
            f"Role {quote(role)} has the tfjob-port {quote(port)}. Use a containerPort from 1 to 65535."
        )
    return port.strip()
