"""The hosts in a cluster: how two spellings of one are matched, where each is used, and replacing one."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv6Address

from clusterbook.definition.address import BadAddress, locate
from clusterbook.findings import bad_parameter
from clusterbook.text import quote
from clusterbook.wire.addresses import is_open, join_replicas, split_replicas
from clusterbook.wire.schema import Message


def plain_host(host: str) -> str:
    """The spelling that equal hosts share: lower case, no final dot, and IPv6 in its shortest form.

    Unlike `address.locate` it keeps loopback names apart, so replacing 127.0.0.2 leaves 127.0.0.3 alone.
    """
    if host.startswith("["):
        with suppress(ValueError):
            literal = IPv6Address(host[1:-1])
            # The index stores this spelling, and Python's own for these changed in 3.13.
            return f"[::ffff:{literal.ipv4_mapped}]" if literal.ipv4_mapped else f"[{literal}]".lower()
    return host.lower().removesuffix(".")


def host_of(address: str) -> str:
    return plain_host(address.rpartition(":")[0])


def short_name(host: str) -> str:
    """gpu17 for gpu17.example.com. An IP address has no shorter name."""
    first = host.partition(".")[0]
    return host if first.isdigit() else first


def read_host(typed: str) -> str:
    """A host that a user typed, as an address would hold it. Raises Invalid if no address could."""
    host = typed.strip()
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    try:
        locate(f"{host}:1")
    except BadAddress:
        raise bad_parameter(
            f"{quote(typed)} is not a host. Give one name or IP address, with no port, such as gpu17."
        ) from None
    return host


def uses(server_def: Message) -> Iterator[tuple[str, str, str]]:
    """The host, the task and the address, for each replica of each task whose address is fixed."""
    for job in server_def.cluster.job:
        job_name, tasks = job.name, job.tasks
        for index in tasks:
            for address in split_replicas(tasks[index]):
                if not is_open(address):
                    yield host_of(address), f"{job_name}/{index}", address


def replace_host(server_def: Message, old: str, new: str) -> None:
    """In place. Every task keeps its job, its index and its port."""
    wanted = plain_host(old)

    def replaced(address: str) -> str:
        return f"{new}:{address.rpartition(':')[2]}" if host_of(address) == wanted else address

    for job in server_def.cluster.job:
        for index in list(job.tasks):
            job.tasks[index] = join_replicas(map(replaced, split_replicas(job.tasks[index])))
