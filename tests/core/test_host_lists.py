import re

import pytest

from clusterbook.definition.host_ranges import BadEntry, expand
from clusterbook.definition.importers import guess_form
from clusterbook.wire.topology import topology
from tests.support.cases import ROOT
from tests.support.core import as_bytes, draft, faults, findings

LIST, TABLE = re.findall(r"```text\n(.*?)```", (ROOT / "docs" / "formats.md").read_text(), re.DOTALL)


def jobs_in(data):
    assert guess_form("ServerDef", as_bytes(data), "hosts.csv") == "hostlist"
    return {job: list(tasks.values()) for job, tasks in topology(draft(data, "hostlist").message).items()}


def test_the_documented_list_and_table():
    assert jobs_in(LIST)["worker"][7:] == [
        "rack2-n3:2222",
        *(f"big:{port}" for port in range(2222, 2226)),
        "[2001:db8::1]:2300",
    ]
    assert jobs_in(TABLE) == {"ps": ["store:2300"], "worker": [f"gpu0{n}:2222" for n in range(1, 5)]}


@pytest.mark.parametrize(
    "text",
    [
        "n1 n2 n3",
        "n1,n2,\nn3\n",
        "n1 n2\nn3\n",
        "n1:2222;n2:2222\nn3:2222\n",
        '"n1"\n"n2"\n"n3"\n',
        "n1,,\n,,\nn2,,\nn3,,\n",
        "NODELIST\nn[1-3]\n",
        "Our GPU machines\n\nHost name\nn1\nn2  # new\nn3\n",
        "hostname\nn1,n2\nn3\n",
        "host,port\nn1,2222\nn2,2222\nn3,\n",
        'sep=;\nPort;Host;Notes\n2222;n1;"new; fast"\n2.222;n2;"two\nlines"\n2222,00;n3;\n;;\n',
        "Hosts of the lab,,\nas of 2026-01-05,,\n,,\n#,Node,GPUs\n1,n1,8\n2,n2,8\n3,n3,4\n",
        "\tHostname\tSSH port\tState\n\tn1\t22\tup\n\tn2\t22\tup\n\tn3\t22\tUp\n",
        "| host | port |\n|---|---:|\n| n1 | 2222 |\n| n[2-3] | 2222 |\n",
        "HOST   PORT\n----   ----\nn1     2222\nn[2-3] 2222\n",
        'name,host\nfirst,"n[1,2]"\nname,host\nlast,n3\n',
        "index,host\n1,n1\n2,n2\n3,n3\n",
        "Task index,Host\n2,n3\n0,n1\n1,n2\n",
        "rank,host\n2,n3\n0,n1\n1,n2\n",
        "Worker IP,Rack\nn1,r1\nn2,r1\nn3,r2\n",
        "hostname,BMC IP\nn1,10.0.0.1\nn2,10.0.0.2\nn3,10.0.0.3\n",
        "host:port\nn1:2222\nn2:2222\nn3:2222\n",
    ],
)
def test_lists_and_tables_as_people_save_them(text):
    assert jobs_in(text) == {"worker": ["n1:2222", "n2:2222", "n3:2222"]}


@pytest.mark.parametrize("heading", ["Job", "role", "function"])
def test_a_table_may_name_jobs_and_leave_hosts_open(heading):
    text = f"{heading};IP address;Port (TCP)\nChief;192.0.2.1;2300\nWorker;*;2301\nworker;*+;\n"
    assert jobs_in(text) == {"chief": ["192.0.2.1:2300"], "worker": ["*:2301", "*+"]}


@pytest.mark.parametrize("text", ["# B\u00fcro\nn1\n", "Host;Raum\nn1;B\u00fcro\n"])
def test_a_code_page_does_no_harm_outside_the_hosts(text):
    assert jobs_in(text.encode("cp1252")) == {"worker": ["n1:2222"]}
    assert faults(text.encode("cp1252"), "hostlist") == [("encoding", "")]


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("gpu[9-1]", "backwards"),
        ("gpu[a-c]", "in brackets"),
        ("ps gpu[1-2]", "job's name"),
        ("gpu1,rack1\ngpu2,rack2", "row of a table"),
        ("gpu1\tA100\ngpu2\tH100", "row of a table"),
        ("gpu1|A100", "row of a table"),
        ("10.0.0.1,192.168.0.1\n10.0.0.2,192.168.0.2", "row of a table"),
        ("Rechner;Raum\ngpu1;Keller", "row of a table"),
        ("GPU boxes\ngpu1\ngpu2", "a title"),
        ("gpu1\tA100", "row of a table"),
        ("No resources found", "a message"),
        ("10.0.0.1-10", "a range"),
        ("gpu01-gpu04", "a range"),
        ("host\nn1:4\nn2:4", "slots"),
        ("Rechner\ngpu1\ngpu2", "heading"),
        ("server\nworker1", "heading"),
        ("host", "heading"),
        ("gpu1,2222", '"2222" is a number'),
        ("gpu01 idle", "a state"),
        ("(null)", "failed command"),
        ("10.0.0.1  node1 node1.example", "/etc/hosts"),
        ("node1,10.0.0.1", "/etc/hosts"),
        ("node1 slots=4 max_slots=8", "slots=4"),
        ("node1:4\nnode2:4", "slots"),
        ("node[1-2]:128", "slots"),
        ("node1:4,node2:4", "slots"),
        ("node1:4:ib0", "slots"),
        ("node1\nnode1\nnode2\nnode2", "slots"),
        ("[workers]\nnode1", "Ansible"),
        ("node1 ansible_host=10.0.0.1", "Ansible"),
        ("node[01:04]", "Ansible"),
        ("- node1\n- node2", "YAML"),
        ("NodeName=gpu1 Arch=x86_64", "scontrol show hostnames"),
        ("SLURM_JOB_NODELIST=gpu[1-2]", "Keep only the hosts"),
        ("${NODES}", "placeholder"),
        ("PARTITION AVAIL TIMELIMIT NODES STATE NODELIST\ngpu* up infinite 2 idle gpu[1-2]", "sinfo"),
        ("NAME STATUS ROLES AGE\nn1 Ready <none> 1d\nn2 NotReady <none> 1d", "notready"),
        ("name,ip\nash,10.0.0.1", '"name", "ip"'),
        ("name,node_ip\nash,10.0.0.1", '"name", "node_ip"'),
        ("worker_ip\n10.0.0.1", "heading"),
        ("ash,worker", "job's name"),
        ("host,type\nn1,Parameter Server\nn2,Worker", "every host would be a worker"),
        ("name,host\nworker-0,n1\nps-0,n2", '"ps-0"'),
        ("#!/bin/sh\npython train.py", "a script"),
        ("host,slots\nn1,4", "counts"),
        ("host,port\nn1,2222\nTotal,1", "totals"),
        ("host,port\nn1,2222\nSaved by the lab", "notes"),
        ("n1\n#N/A\nn3", "spreadsheet's error"),
        ("port,host\n#REF!,n1\n2222,n2", "not a port"),
        ("host,port\n,2222", "no host"),
        ("host,port\nn1,http", "not a port"),
        ("host,port\nn1:2300,2222", "another port"),
        ("host,port\nn[1,2],2222", "line up"),
        ('host,port\n"n1,2222\nn2,2222', "quotes"),
        ("job,host\nps,n1\n,n2", "no job"),
        ("task index,host\n0,n1\n0,n2", "another task 0"),
        ("n1\nhostname\nn2", "above the heading"),
    ],
)
def test_a_list_that_may_be_something_else_is_refused_with_the_reason(text, mentions):
    [finding] = findings(text, "hostlist")
    assert (finding["severity"], finding["code"]) == ("error", "syntax")
    assert mentions in finding["message"]


def test_a_bar_pairs_up_replicas():
    assert expand("a[1-2] | b[1-2], c|d:2300") == ["a1:2222,b1:2222", "a2:2222,b2:2222", "c:2222,d:2300"]


@pytest.mark.parametrize("line", ["a[1-2] | b", "a |", "| a", "a || b"])
def test_replicas_that_do_not_pair_up_are_refused(line):
    with pytest.raises(BadEntry, match="each side"):
        expand(line)
