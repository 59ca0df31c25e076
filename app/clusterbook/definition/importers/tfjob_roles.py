"""One role of a TFJob: how many pods it has, on which port, and what Kubeflow or Kubernetes refuses in it."""

import re
from typing import Any

from clusterbook.definition.host_ranges import DEFAULT_PORT
from clusterbook.definition.yaml_syntax import QuotedDigits
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.text import did_you_mean, listing, quote
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder

_ROLE_KEYS = ("replicas", "template", "restartPolicy")
_RESTART_POLICIES = ("Always", "OnFailure", "Never", "ExitCode")
_CONTAINER, _PORT = "tensorflow", "tfjob-port"
# Kubernetes reads a number with a leading zero as octal, which is never what a person means.
_NUMBER = re.compile(r"0|[1-9][0-9]{0,29}")


def fault(message: str) -> Invalid:
    return refusal("tfjob", "/cluster", message)


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def check_filled_in(what: str, value: Any) -> None:
    if isinstance(value, str) and (placeholder := find_placeholder(value)):
        raise fault(f"{what} has {quote(placeholder[0])}, {NOT_FILLED_IN}.")


def read_role(name: str, spec: Any, report: Report) -> tuple[int, int]:
    """Its number of pods, and their port."""
    role = f"Role {quote(name)}"
    if not isinstance(spec, dict):
        raise fault(
            f"{role} is {quote(spec)}, where Kubeflow needs its replicas and template. Indent them under it."
        )
    for key in spec:
        if key not in _ROLE_KEYS:
            hint = (
                did_you_mean(key, _ROLE_KEYS) or f" A role has {listing(_ROLE_KEYS)}: check its indentation."
            )
            raise fault(f"{role} has the unknown key {quote(key)}.{hint}")
    if spec.get("restartPolicy") not in (None, "", *_RESTART_POLICIES):
        report.warning(
            "tfjob",
            "",
            f"{role} has the restartPolicy {quote(spec['restartPolicy'])}, so Kubernetes refuses its pods. "
            f"Use one of {listing(_RESTART_POLICIES)}.",
        )
    replicas = 1 if spec.get("replicas") is None else _number(role, "replicas", spec["replicas"], report)
    return replicas, _port(role, _main_container(role, spec), report)


def _number(role: str, key: str, value: Any, report: Report) -> int:
    check_filled_in(f"{role}'s {key}", value)
    if not isinstance(value, str) or not _NUMBER.fullmatch(value.strip()):
        raise fault(
            f"{role} has {quote(value)} for {key}. Give a whole number, with no sign or leading zero."
        )
    if isinstance(value, QuotedDigits):
        report.warning(
            "tfjob", "", f"Kubernetes refuses {key} in quotes, as {role} has it. Remove the quotes."
        )
    return int(value)


def _main_container(role: str, spec: dict[str, Any]) -> dict[str, Any]:
    containers = dig(spec, "template", "spec", "containers")
    if isinstance(containers, dict):
        raise fault(f'{role}\'s containers are not a list. Start each with "- ".')
    if not isinstance(containers, list) or not containers:
        raise fault(f"{role} has no containers under template.spec, which Kubeflow requires.")
    names = [dig(container, "name") for container in containers]
    if _CONTAINER not in names:
        for name in names:
            check_filled_in(f"{role}'s container", name)
        raise fault(
            f'{role} has no container named "{_CONTAINER}", which Kubeflow requires, '
            f"only {listing([quote(name) for name in names])}. Rename the one that trains."
        )
    if names.count(_CONTAINER) > 1:
        raise fault(f'{role} has two containers named "{_CONTAINER}", which Kubernetes refuses. Rename one.')
    for name, container in zip(names, containers, strict=True):
        if not dig(container, "image"):
            raise fault(
                f"{role}'s container {quote(name)} has no image, which Kubeflow requires. Give it one."
            )
    return dict(containers[names.index(_CONTAINER)])


def _port(role: str, container: dict[str, Any], report: Report) -> int:
    ports = container.get("ports") or []
    if not isinstance(ports, list) or not all(isinstance(port, dict) for port in ports):
        raise fault(f'{role}\'s ports are not a list like "- {{name: {_PORT}, containerPort: 2222}}".')
    for port in ports:
        check_filled_in(f"The name of a port of {role}", port.get("name"))
    named = [port for port in ports if port.get("name") == _PORT]
    if len(named) > 1:
        raise fault(f'{role} has two ports named "{_PORT}", which Kubernetes refuses. Remove one.')
    if not named:
        for name in (str(port.get("name")) for port in ports):
            if re.sub(r"[^a-z]", "", name.lower()) in ("tfjobport", "tfjob", "tfport"):
                report.warning(
                    "tfjob", "", f'{role} gets port {DEFAULT_PORT}, since its {quote(name)} is not "{_PORT}".'
                )
        return DEFAULT_PORT
    number = _number(role, "containerPort", named[0].get("containerPort"), report)
    if not 0 < number <= 65535:
        raise fault(f"{role} has the {_PORT} {number}. Use a containerPort from 1 to 65535.")
    return number
