"""Rules on the tasks' addresses, fixed and open, and on the port that overrides theirs."""

from clusterbook.definition.address import LOOPBACK
from clusterbook.definition.rules.cluster import Cluster, Endpoint
from clusterbook.findings import Report
from clusterbook.text import quote
from clusterbook.wire.addresses import takes_rest
from clusterbook.wire.limits import MAX_INDEX, MAX_TASKS

_PRIVILEGED_PORTS = range(1, 1024)
_EPHEMERAL_PORTS = range(32768, 61000)


def well_formed(cluster: Cluster, report: Report) -> None:
    for job, index, (code, message) in cluster.bad_addresses:
        report.error(code, job.at(index), f"{job.task(index)}: {message}")


def duplicates(cluster: Cluster, report: Report) -> None:
    first_at: dict[tuple[str, int], Endpoint] = {}
    for endpoint in cluster.endpoints:
        if endpoint.host is None or not endpoint.port:
            continue
        first = first_at.setdefault((endpoint.host, endpoint.port), endpoint)
        if first is not endpoint:
            spelling = "" if first.address == endpoint.address else f", {quote(first.address)}"
            report.error(
                "address_duplicate",
                endpoint.pointer,
                f"{endpoint.task}: {quote(endpoint.address)} is also the address of {first.task}{spelling}. "
                "Only one can listen there, so change a host or a port.",
            )


def rest_comes_last(cluster: Cluster, report: Report) -> None:
    first: Endpoint | None = None
    for endpoint in cluster.endpoints:
        if endpoint.host is not None or not takes_rest(endpoint.address):
            continue
        if endpoint.task_index != endpoint.job.last_index:
            problem = "so it must be its job's last task. Move it to the end, or remove the +"
        elif endpoint.task_index > MAX_INDEX - MAX_TASKS:
            problem = "but its index leaves no room for them. Use a lower one"
        elif first:
            problem = f"but so does {first.task}. Keep the + in one job"
        else:
            first = endpoint
            continue
        report.error(
            "rest_misplaced",
            endpoint.pointer,
            f"{endpoint.task}: {quote(endpoint.address)} takes the rest of a launch's tasks, {problem}.",
        )


def ports(cluster: Cluster, report: Report) -> None:
    for endpoint in cluster.endpoints:
        if endpoint.port is None:
            continue
        if endpoint.port == 0:
            report.add(
                "warning" if len(cluster.endpoints) == 1 else "error",
                "port_zero",
                endpoint.pointer,
                f"{endpoint.task}: port 0 in {quote(endpoint.address)} picks a random port, which no peer "
                'can dial. Give a fixed port, such as 2222, or write "*" to have each launch pick one.',
            )
        elif endpoint.port in _PRIVILEGED_PORTS and not cluster.server_def.port:
            report.warning(
                "port_privileged",
                endpoint.pointer,
                f"{endpoint.task}: {quote(endpoint.address)} has {_privileged(endpoint.port)}",
            )
        elif endpoint.port in _EPHEMERAL_PORTS:
            report.warning(
                "port_ephemeral",
                endpoint.pointer,
                f"{endpoint.task}: {quote(endpoint.address)} is in Linux's ephemeral ports (32768 to 60999), "
                "so binding it fails now and then. Use a port outside them.",
            )


def _privileged(port: int) -> str:
    which = "ssh's port" if port == 22 else "a port below 1024"
    return f"{which}, which only root may listen on. Give the task a port of its own, such as 2222."


def local_hosts(cluster: Cluster, report: Report) -> None:
    local = [endpoint for endpoint in cluster.endpoints if endpoint.host == LOOPBACK]
    for endpoint in local:
        if endpoint.address.startswith(("0.0.0.0:", "[::]:")):
            report.warning(
                "address_wildcard",
                endpoint.pointer,
                f"{endpoint.task}: peers dial this address, and {quote(endpoint.address)} leads each to its "
                "own machine. Use the host's name: a server listens on every interface anyway.",
            )
        elif len(local) < len(cluster.endpoints):
            report.warning(
                "loopback_mixed",
                endpoint.pointer,
                f"{endpoint.task}: other machines would dial themselves at {quote(endpoint.address)}. "
                "Use a host name that they can reach.",
            )


def port_field(cluster: Cluster, report: Report) -> None:
    """The ServerDef's `port`, which every task listens on in place of its address's."""
    port = cluster.server_def.port
    if not port:
        return
    others = [endpoint for endpoint in cluster.endpoints if endpoint.port != port]
    if not 0 < port <= 65535:
        report.error("port_range", "/port", f"{port} is not a port. Use 1 to 65535, or leave it out.")
    elif picked := next((endpoint for endpoint in others if endpoint.port is None), None):
        report.error(
            "port_open",
            "/port",
            f"{picked.task} would listen on port {port}, while its peers dial the one that the launch picks "
            f'for {quote(picked.address)}. Leave the port out, or write the address as "*:{port}".',
        )
    elif others:
        report.warning(
            "port_override",
            "/port",
            f"Every task would listen on port {port}, "
            f"while its peers dial addresses such as {quote(others[0].address)}. "
            "Leave the port out, unless a forwarder joins the two.",
        )
    elif port in _PRIVILEGED_PORTS:
        report.warning("port_privileged", "/port", f"{port} is {_privileged(port)}")
