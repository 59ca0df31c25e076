import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterbook.definition.diff import flatten
from clusterbook.server.pages.editor.address_lines import read_addresses
from clusterbook.server.pages.editor.clashes import Clashes
from clusterbook.server.pages.editor.merge import Content, merge
from clusterbook.wire.json_writer import to_json
from clusterbook.wire.schema import parse
from clusterbook.wire.topology import topology
from tests.support.cases import server_def
from tests.support.core import convert
from tests.support.strategies import clusters


def content(options=None, **jobs):
    return Content(parse("ServerDef", convert("ServerDef", server_def(options, **jobs))))


def merged(base, mine, theirs, choice=None):
    clashes = Clashes(lambda _: choice)
    return merge(base, mine, theirs, clashes).message, clashes.found


def merged_workers(base, mine, theirs, choice=None):
    sides = (content(worker=read_addresses(lines)) for lines in (base, mine, theirs))
    message, clashes = merged(*sides, choice)
    return topology(message)["worker"], clashes


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "expected"),
    [
        ("g[01-16]", "g[01-04,06-16]", "g[01-09,11-16]", "g[01-04,06-09,11-16]"),
        ("g[01-16]", "g[01-09] spare g[11-16]", "g[01-04,06-16]", "g[01-04,06-09] spare g[11-16]"),
        ("a b", "a b mine", "a b theirs", "a b theirs mine"),
        ("a b", "a b c", "a b c d", "a b c d"),
        ("a b c", "a c", "a c d", "a c d"),
        ("a b c d", "a d c", "a b c d e", "a d c e"),
        ("a b c d", "a d c", "a b c", "a c"),
        ("a b c", "b:1 c:1", "b c d", "b:1 c:1 d"),
        ("a b c", "a|x b c", "b c", None),
        ("a b c d", "a\n2 = c d", "a b\n3 = d", "a\n3 = d"),
        ("a b c d", "a\n2 = c d", "a b c d e", "a\n2 = c d e"),
        ("a\n5 = b", "a\n5 = b mine", "a\n5 = b theirs", "a\n5 = b theirs mine"),
        ("a\n2 = c", "a mine c", "a theirs c", None),
        ("a b c", "a x c", "a y c", None),
        ("a b c", "b a c", "a c b", None),
        ("* *", "* * *", "*:1 *:1", "*:1 *:1 *:1"),
        ("* *", "* *+", "*", "*+"),
        ("* *", "* * *", "*", None),
        ("* *", "* * *", "* * * *", None),
        ("a b", "* *", "a b c", None),
        ("a * *", "a * * *", "a *", None),
        ("a * *", "a * * *", "b * *", "b * * *"),
        ("a b", "a b c", "a b *+", "a b c *+"),
    ],
)
def test_tasks_are_followed_by_address(base, mine, theirs, expected):
    """Where nothing is expected, it is a true clash."""
    tasks, clashes = merged_workers(base, mine, theirs)
    assert bool(clashes) == (expected is None)
    if expected:
        assert tasks == read_addresses(expected)


@pytest.mark.parametrize(("choice", "expected"), [("mine", "b x d e"), ("theirs", "b d e")])
def test_a_choice_decides_the_clash_and_nothing_else(choice, expected):
    tasks, [clash] = merged_workers("a b c d", "b x d", "a b d e", choice)
    assert (clash.what, clash.mine, clash.theirs) == ("c:2222 in worker", "x:2222", None)
    assert tasks == read_addresses(expected)


def test_clearing_the_only_option_does_not_clash_with_setting_another():
    gzip = {"rpc_options": {"compression_algorithm": "gzip"}}
    threads = {"intra_op_parallelism_threads": 4}
    base, both = (content({"default_session_config": config}) for config in (threads, threads | gzip))
    for mine, theirs in ((content(), both), (both, content())):
        message, clashes = merged(base, mine, theirs)
        assert (to_json(message), clashes) == ({"default_session_config": gzip}, [])


def test_the_filters_of_two_jobs_do_not_clash():
    def with_filters(*names):
        jobs = [{"name": name, "tasks": {"0": {"device_filters": ["/job:ps"]}}} for name in names]
        return content({"cluster_device_filters": {"jobs": jobs}}, worker=["a:1"])

    message, clashes = merged(with_filters(), with_filters("ps"), with_filters("worker"))
    assert (message, clashes) == (with_filters("ps", "worker").message, [])


@settings(max_examples=40)
@given(clusters())
def test_any_cluster_comes_through_a_merge_whole(value):
    theirs = Content(parse("ServerDef", convert("ServerDef", value)))
    message, clashes = merged(content(worker=["a:1"]), content(worker=["a:1"]), theirs)
    assert (flatten(message), clashes) == (flatten(theirs.message), [])


HOSTS = {"worker": [f"w{number}:1" for number in range(8)], "ps": ["p0:1", "p1:1", "p2:1"]}
OPTIONS = {
    ("intra_op_parallelism_threads",): 1,
    ("device_count", "GPU"): 1,
    ("device_count", "CPU"): None,
    ("rpc_options", "compression_level"): None,
    ("rpc_options", "num_channels_per_target"): 1,
}
ANY_HOST = st.sampled_from(HOSTS["worker"] + HOSTS["ps"])


def cluster_of(jobs, options, open_count):
    config = {}
    for (*outer, name), value in options.items():
        if value is not None:
            (config.setdefault(outer[0], {}) if outer else config)[name] = value
    dense = content({"default_session_config": config} if config else {}, pool=["*"] * open_count, **jobs)
    for job in dense.message.cluster.job:
        for index in [index for index, address in job.tasks.items() if address == "gap"]:
            del job.tasks[index]
    return dense


@st.composite
def edits(draw, side):
    """A cluster after a few things that people do, and what they touched."""
    jobs = {job: list(hosts) for job, hosts in HOSTS.items()}
    verbs = st.sampled_from(["remove", "replace", "insert", "append", "move", "to front", "leave a gap"])
    steps = draw(st.dictionaries(ANY_HOST, verbs, max_size=3))
    for host, verb in steps.items():
        home, away = sorted(jobs.values(), key=lambda hosts: host not in hosts)
        at, new = home.index(host), f"{side}-{host}"
        in_its_place = {"replace": [new], "insert": [new, host], "append": [host], "leave a gap": ["gap"]}
        home[at : at + 1] = in_its_place.get(verb, [])
        if verb == "append":
            home.append(new)
        elif verb == "move":
            away.append(host)
        elif verb == "to front":
            home.insert(0, host)
    options = draw(st.dictionaries(st.sampled_from(list(OPTIONS)), st.sampled_from([None, 2, 3]), max_size=2))
    open_count = draw(st.sampled_from([2, 2, 1, 3]))
    touched = {*steps, *options} | ({"pool"} if open_count != 2 else set())
    if {"to front", "leave a gap"} & set(steps.values()):
        touched.add("the numbering")
    return cluster_of(jobs, OPTIONS | options, open_count), touched


def facts(message):
    """What a person would say of a cluster: where each host is, how large the pool is, and each option."""
    jobs = topology(message)
    pool = jobs.pop("pool")
    options = {path: value for path, value in flatten(message).items() if "/" not in path}
    return (
        {host: job for job, tasks in jobs.items() for host in tasks.values()} | options | {"pool": len(pool)}
    )


def changes(before, after):
    return {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}


@settings(max_examples=400)
@given(edits("mine"), edits("theirs"), st.sampled_from(["mine", "theirs"]))
def test_each_side_s_change_is_kept_or_shown_as_a_clash(my_edit, their_edit, choice):
    (mine, i_touched), (theirs, they_touched) = my_edit, their_edit
    base = cluster_of(HOSTS, OPTIONS, 2)
    message, clashes = merged(base, mine, theirs, choice)
    before, after = facts(base.message), facts(message)
    wanted = {"mine": changes(before, facts(mine.message)), "theirs": changes(before, facts(theirs.message))}

    def is_shown(name):
        return any(name in repr(clash) or clash.what == f"the job {before.get(name)}" for clash in clashes)

    for side, its_changes in wanted.items():
        for name, value in its_changes.items():
            assert after.get(name) == value or is_shown(name) or f"the job {value}" in repr(clashes), side
    assert changes(before, after).items() <= wanted["mine"].items() | wanted["theirs"].items()
    if not i_touched & they_touched and "the numbering" not in i_touched | they_touched:
        assert not clashes
