import json
import os
import subprocess
import sys

import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterbook.errors import Invalid
from clusterbook.wire.schema import new, parse
from tests.support.cases import ROOT, each_case
from tests.support.core import convert
from tests.support.strategies import MESSAGES, json_of

any_message = st.sampled_from(MESSAGES).flatmap(lambda name: st.tuples(st.just(name), json_of(name)))


@each_case("canonical")
def test_bytes_equal_those_of_cpp_protobuf(case):
    assert convert(case["message"], case["json"]).hex() == case["hex"]


def test_the_pure_python_runtime_gives_the_same_bytes():
    script = """
from google.protobuf.internal import api_implementation
from tests.support.cases import load
from tests.support.core import convert
assert api_implementation.Type() == "python"
for case in load("canonical"):
    assert convert(case["message"], case["json"]).hex() == case["hex"], case["id"]
    assert convert(case["message"], bytes.fromhex(case["hex"]), "protobuf").hex() == case["hex"], case["id"]
"""
    env = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    result = subprocess.run([sys.executable, "-c", script], env=env, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


# On Python 3.15, protobuf's own reader warns of a + or / in base64.
@pytest.mark.filterwarnings("ignore:invalid character:FutureWarning")
@settings(max_examples=300)
@given(any_message)
def test_any_message_survives_every_form(sample):
    name, value = sample
    body = convert(name, value)
    assert parse(name, body) == json_format.ParseDict(value, new(name))
    for form in ("json", "text", "delimited", "protobuf"):
        assert convert(name, convert(name, body, "protobuf", form), form) == body


@given(any_message, st.randoms(use_true_random=False))
def test_the_order_of_keys_never_changes_the_bytes(sample, random):
    name, value = sample
    shuffled = json.loads(
        json.dumps(value), object_pairs_hook=lambda pairs: dict(random.sample(pairs, len(pairs)))
    )
    assert convert(name, shuffled) == convert(name, value)


@pytest.mark.parametrize(("chunk", "sizes"), [(0, [4096, 4096, 1808]), (-1, [10000]), (6000, [6000, 4000])])
def test_raw_tensors_are_cut_as_tensorflow_cuts_them(chunk, sizes):
    tensor = bytes(range(250)) * 40
    body = convert("RecvBufRespExtra", tensor, "raw", chunk=chunk)
    assert [len(part) for part in parse("RecvBufRespExtra", body).tensor_content] == sizes
    assert convert("RecvBufRespExtra", body, "protobuf", "raw") == tensor


def test_a_form_that_the_message_lacks_is_refused():
    with pytest.raises(Invalid, match="cannot be written as raw"):
        convert("RPCOptions", {}, target="raw")
