"""Lines and words of other kinds of file, which would pass for hosts."""

import re

from clusterbook.definition.importers.hostlist.columns import MAYBE_HOSTS

_IP = r"[0-9]++(?:\.[0-9]++){3}"
_NAME = r"[A-Za-z][\w.-]*+"
ONE_HOST_A_LINE = 'Put one host on each line, or add a heading that names the columns, such as "host,port"'
PORT_RANGE = "For several tasks on a host, write a range of ports, such as host:[2222-2225]"

# Lines of other kinds of file, and what to say of each.
_OTHER_LINES = {
    r"(?:chief|workers?|ps|evaluator)(?::?[\s,;]++\S.*|:)|.*[\s,;](?:chief|worker|ps|evaluator)": (
        "has a job's name, but a host list has only workers. "
        'For jobs, use a manifest, or a table with the heading "job,host"'
    ),
    r"(?:NodeName|NodeList|JobId|PartitionName)=.*": (
        "is a setting of Slurm's. Give only the nodes, as `scontrol show hostnames` prints them"
    ),
    r".*\bansible_\w++=.*|\[[A-Za-z_][\w-]*+(?::vars|:children)?\]": (
        "is from an Ansible inventory, whose groups and variables are not read. Keep only the hosts"
    ),
    r".*\b(?:slots|cpu|max[_-]slots)\s*+=.*": (
        f"has a count of slots, as in an MPI hostfile, which could mean one task or several. {PORT_RANGE}"
    ),
    r".*=.*": "has a setting or an assignment. Keep only the hosts",
    r".*\|.*": f"may be a row of a table. {ONE_HOST_A_LINE}",
    r"-\s.*|---|\[\s*+[\"'].*": "is a list in YAML or JSON. Keep only the hosts, one on each line",
    rf"{_IP}[\s,;]++{_NAME}(?:\s.*)?|{_NAME}[\s,;]++{_IP}(?:\s.*)?": (
        "looks like one machine, as in /etc/hosts. Keep one of its names, or put two machines on two lines"
    ),
}
# Words that would each read as one host too many, or with a wrong port.
_OTHER_ENTRIES = {
    r"[0-9]++": f"is a number, perhaps a port or a count of slots, and not a host. {ONE_HOST_A_LINE}",
    r"(?:[^:\[]|\[[^:\]]*+\])++:(?!(?:22|443)$)[1-9][0-9]{0,2}(?::.*)?": (
        f"seems to end in a count of slots, as in an MPI machinefile, and not in a port. {PORT_RANGE}"
    ),
    rf"{_IP}-[0-9.]++|(?P<stem>[A-Za-z-]++)[0-9]++-(?P=stem)[0-9]++": (
        "looks like a range. Write it as Slurm does, like gpu[01-16], or give it a port if it is one host"
    ),
    r"[\w.-]++\[[0-9]++:[0-9]++\].*|[\w.-]*+\{[0-9]++\.\.[0-9]++\}.*": (
        "has a range as Ansible or a shell writes it. Write it as Slurm does, like gpu[01-16]"
    ),
    rf"(?i:{'|'.join(sorted(MAYBE_HOSTS))}|name|port|total|workers|nodes|nodelist)"
    r"|(?i:(?:[a-z]++_){0,3}(?:hosts?|hostnames?|address|addresses|addr|ips?|name|list))": (
        "looks like a heading, but no column of hosts was found under it. "
        'Head that column "host", or give this a port if it is a host'
    ),
    r"(?i:null|\(null\)|none|nan|n/a|idle|alloc|allocated|mix|mixed|drain|drained|down|up|ready|notready)": (
        "looks like a state, or a failed command's output. Remove it, or give it a port if it is a host"
    ),
}


class _Explanations:
    def __init__(self, by_pattern: dict[str, str]) -> None:
        self._each = [(re.compile(pattern), explanation) for pattern, explanation in by_pattern.items()]
        self._any = re.compile("|".join(by_pattern))  # One match clears nearly every line.

    def of(self, text: str) -> str | None:
        if not self._any.fullmatch(text):
            return None
        return next(explanation for pattern, explanation in self._each if pattern.fullmatch(text))


why_line_is_no_hosts = _Explanations(_OTHER_LINES).of
why_word_is_no_host = _Explanations(_OTHER_ENTRIES).of
