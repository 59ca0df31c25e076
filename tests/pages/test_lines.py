import pytest

from clusterbook.errors import Invalid
from clusterbook.server.pages.editor.address_lines import read_addresses, write_addresses
from clusterbook.server.pages.editor.filter_lines import read_filters, write_filters


def test_addresses_count_on_from_a_given_index():
    text = "gpu[09-10], a:1  # spare\n7 = b:1 | c:1\nd:1"
    assert read_addresses(text) == {0: "gpu09:2222", 1: "gpu10:2222", 2: "a:1", 7: "b:1,c:1", 8: "d:1"}


def test_two_ranges_of_replicas_are_paired():
    assert read_addresses("a[1-2]:1 | b[1-2]:1") == {0: "a1:1,b1:1", 1: "a2:1,b2:1"}


@pytest.mark.parametrize(
    "text",
    [
        "a:1\n*\n*:2222+",
        "gpu[01-64]:2222",
        "n[8-120].x:1\n500 = localhost:[2222-2225]",
        "3 = [::1]:1\na:1 | b:1",
    ],
)
def test_addresses_come_back_as_they_were_typed(text):
    assert write_addresses(read_addresses(text)) == text


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a:1\n0 = b:1", "line 2.*given twice"),
        ("a[1-3] | b[1-2]", "cannot be paired"),
        ("4 =", "no address"),
        ("2147483648 = a:1", "too large"),
        ("n[1-999999999]", "100,000 tasks"),
    ],
)
def test_bad_address_lines_are_refused(text, says):
    with pytest.raises(Invalid, match=says):
        read_addresses(text)


def test_filters_are_lines_when_lines_can_say_them():
    text = "worker/0-3: /job:ps /job:chief\nworker/9:"
    filters = read_filters(text)
    assert list(filters.jobs[0].tasks[3].device_filters) == ["/job:ps", "/job:chief"]
    assert write_filters(filters) == text
    filters.jobs.add(name="worker")
    assert write_filters(filters).startswith("{")


@pytest.mark.parametrize("text", ["worker: /job:ps", "worker/3-1: /job:ps", "worker/0-999999999: /job:ps"])
def test_bad_filter_lines_are_refused(text):
    with pytest.raises(Invalid):
        read_filters(text)
