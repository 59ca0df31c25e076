import tracemalloc
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterbook.server import urlencoded


@given(st.dictionaries(st.text(), st.text()))
def test_a_form_is_read_as_it_was_written(form):
    assert urlencoded.fields(urlencode(form).encode(), most=100) == form


@pytest.mark.parametrize("offset", ["", "a", "aa"])
def test_a_value_full_of_escapes_is_read_whole_in_little_memory(offset):
    form = {"paste": offset + "é" * 200_000}
    body = urlencode(form).encode()
    tracemalloc.start()
    try:
        assert urlencoded.fields(body, most=100) == form
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10 * len(body)


def test_too_many_fields_are_refused():
    with pytest.raises(ValueError, match="too many"):
        urlencoded.fields(b"a=1&b=2&c=3", most=2)
