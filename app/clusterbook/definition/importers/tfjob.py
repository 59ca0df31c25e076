"""The addresses that Kubeflow's training operator (1.9) gives a TFJob's pods."""

import re
from typing import Any

from clusterbook.definition.importers.tfjob_roles import check_filled_in, dig, fault, read_role
from clusterbook.definition.names import ROLES
from clusterbook.definition.yaml_syntax import load_documents
from clusterbook.errors import Invalid
from clusterbook.findings import Report
from clusterbook.text import listing, quote
from clusterbook.wire.limits import check_task_count
from clusterbook.wire.schema import Message, new
from clusterbook.wire.topology import add_job

_MOST_VALUES = 100_000
_API_VERSION = "kubeflow.org/v1"
_RETIRED_VERSION = re.compile(r"(?:kubeflow|tensorflow)\.org/v1(?:alpha|beta)[0-9]")
_LONGEST_NAME = 63
_SERVICE_NAME = re.compile(r"[a-z]([a-z0-9-]*[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_SPEC_KEYS = ("tfReplicaSpecs", "runPolicy", "successPolicy", "enableDynamicWorker")
_RUN_POLICY_KEYS = (
    "cleanPodPolicy",
    "ttlSecondsAfterFinished",
    "activeDeadlineSeconds",
    "backoffLimit",
    "schedulingPolicy",
    "suspend",
    "managedBy",
)
_MANAGERS = ("kubeflow.org/training-operator", "kueue.x-k8s.io/multikueue")


def read_tfjob(text: str, report: Report) -> Message:
    tfjob = _only_tfjob(text)
    _check_api_version(tfjob.get("apiVersion"), report)
    if tfjob["kind"] != "TFJob":
        raise fault(f'Kubernetes knows no kind {quote(tfjob["kind"])}. Write it as "TFJob".')
    name, domain, roles = _name(tfjob), _domain(tfjob), _roles(tfjob)
    _check_spec(tfjob["spec"], report)

    server_def = new("ServerDef")
    total = 0
    for position, role in enumerate(sorted(roles, key=str.lower)):
        job, pointer = role.lower(), f"/cluster/job/{position}"
        try:
            replicas, port = read_role(role, roles[role], report)
        except Invalid as error:
            report.error("tfjob", pointer, str(error))
            replicas, port = 0, 0
        total += replicas
        check_task_count(total)
        _check_service_name(f"{name}-{job}-{max(replicas - 1, 0)}", name, role)
        add_job(server_def, job, {index: f"{name}-{job}-{index}{domain}:{port}" for index in range(replicas)})
    return server_def


def _only_tfjob(text: str) -> Any:
    """A file may hold other resources too, as documents or in the List that kubectl prints."""
    resources: list[Any] = []
    for document in load_documents(text, _MOST_VALUES):
        items = dig(document.value, "items")
        resources += items if isinstance(items, list) else [document.value]
    tfjobs = [resource for resource in resources if str(dig(resource, "kind")).lower() == "tfjob"]
    if len(tfjobs) == 1:
        return tfjobs[0]
    if tfjobs:
        names = listing([quote(dig(tfjob, "metadata", "name")) for tfjob in tfjobs])
        raise fault(f"The file has several TFJobs ({names}), and a cluster is one. Keep one.")
    kinds = [kind for resource in resources if isinstance(kind := dig(resource, "kind"), str)]
    found = f"only {listing([quote(kind) for kind in kinds])}" if kinds else 'and nothing with a "kind"'
    hint = " To read the TF_CONFIG in it, give its format as tf_config." if "TF_CONFIG" in text else ""
    raise fault(f"Read as Kubernetes YAML, the file has no TFJob, {found}.{hint}")


def _check_api_version(version: Any, report: Report) -> None:
    if version is None:
        report.warning("tfjob", "", f'Kubernetes refuses a TFJob with no apiVersion. Add "{_API_VERSION}".')
    elif version != _API_VERSION:
        check_filled_in("The apiVersion", version)
        cause = "is retired" if _RETIRED_VERSION.fullmatch(str(version)) else "has no TFJob"
        raise fault(
            f"The apiVersion {quote(version)} {cause}, so Kubeflow refuses it. "
            f'Use "{_API_VERSION}", which has each role by name under spec.tfReplicaSpecs.'
        )


def _name(tfjob: Any) -> str:
    name = dig(tfjob, "metadata", "name")
    if name is None and (prefix := dig(tfjob, "metadata", "generateName")):
        raise fault(
            f"The TFJob has the generateName {quote(prefix)}, so its addresses are not known until it is "
            'created. Give it a metadata.name, or store a cluster of open addresses ("*").'
        )
    if name is None:
        raise fault("The TFJob has no metadata.name. Give it one.")
    check_filled_in("The TFJob's name", name)
    if not isinstance(name, str) or not _SERVICE_NAME.fullmatch(name):
        raise fault(
            f"Kubeflow refuses the name {quote(name)}, which cannot begin a Service's name. "
            "Use lower-case letters, digits and hyphens, starting with a letter."
        )
    return name


def _domain(tfjob: Any) -> str:
    """Nothing if no namespace is named: a Service's short name is right in whichever it is applied to."""
    namespace = dig(tfjob, "metadata", "namespace")
    if namespace in (None, ""):
        return ""
    check_filled_in("The TFJob's namespace", namespace)
    if not isinstance(namespace, str) or not _NAMESPACE.fullmatch(namespace):
        raise fault(f"{quote(namespace)} is not a namespace. Use lower-case letters, digits and hyphens.")
    return f".{namespace}.svc"


def _roles(tfjob: Any) -> dict[str, Any]:
    roles = dig(tfjob, "spec", "tfReplicaSpecs")
    if isinstance(roles, list):
        raise fault("spec.tfReplicaSpecs is a list, but Kubeflow takes roles by name. Write Worker: and PS:.")
    if not isinstance(roles, dict) or not roles:
        check_filled_in("spec.tfReplicaSpecs", roles)
        raise fault(f"The TFJob has no roles under spec.tfReplicaSpecs. {_where_roles_went(tfjob)}")
    by_job: dict[str, str] = {}
    for role in roles:
        check_filled_in("A role's name", role)
        same = by_job.setdefault("chief" if role.lower() == "master" else role.lower(), role)
        if same != role:
            raise fault(f"To Kubeflow, the roles {quote(same)} and {quote(role)} are the same. Keep one.")
    return roles


def _where_roles_went(tfjob: Any) -> str:
    spec = tfjob["spec"] if isinstance(tfjob.get("spec"), dict) else {}
    if "tfReplicaSpecs" in tfjob:
        return "Indent tfReplicaSpecs under spec."
    for key in spec:
        if key != "tfReplicaSpecs" and "replica" in key.lower():
            return f"It has spec.{quote(key)[1:-1]}, which a TFJob of {_API_VERSION} does not: rename that."
        if key.lower() in ROLES:
            return f"Indent {quote(key)} under it."
    return "Add one, such as Worker."


def _check_spec(spec: dict[str, Any], report: Report) -> None:
    policy = spec["runPolicy"] if isinstance(spec.get("runPolicy"), dict) else {}
    if policy.get("managedBy") not in (None, *_MANAGERS):
        report.error(
            "tfjob",
            "",
            f"Kubeflow refuses managedBy {quote(policy['managedBy'])}. Use {' or '.join(_MANAGERS)}.",
        )
    for key in spec:
        if key.lower() in ROLES:
            report.error("tfjob", "", f"The role {quote(key)} would be lost. Indent it under tfReplicaSpecs.")
        elif key not in _SPEC_KEYS:
            hint = " Move it under runPolicy." if key in _RUN_POLICY_KEYS else report.hint(key, _SPEC_KEYS)
            report.warning("tfjob", "", f"kubectl refuses the unknown field {quote(key)} in spec.{hint}")
    for key in policy:
        if key not in _RUN_POLICY_KEYS:
            hint = report.hint(key, _RUN_POLICY_KEYS)
            report.warning("tfjob", "", f"kubectl refuses the unknown field {quote(key)} in runPolicy.{hint}")


def _check_service_name(longest: str, name: str, role: str) -> None:
    if len(longest) > _LONGEST_NAME:
        raise fault(f"The Service name {quote(longest)} is longer than 63 characters. Shorten {quote(name)}.")
    if not _SERVICE_NAME.fullmatch(longest):
        raise fault(
            f"The role {quote(role)} cannot be part of a Service's name, so its addresses would never exist. "
            "Use Chief, Worker, PS or Evaluator."
        )
