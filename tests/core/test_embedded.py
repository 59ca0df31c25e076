"""A TF_CONFIG or a ClusterSpec within other text."""

import json
import shlex

import pytest
import yaml

from clusterbook.definition.importers import guess_form
from clusterbook.wire.topology import topology
from tests.support.core import draft, findings

JOBS = {"ps": ["store:2222"], "worker": ["ash:2222", "birch:2222"]}
VALUE = {"cluster": JOBS, "task": {"type": "worker", "index": 1}}
JSON, PRETTY = json.dumps(VALUE), json.dumps(VALUE, indent=2)
OTHER = JSON.replace('"index": 1', '"index": 0')
ESCAPED = JSON.replace('"', '\\"')
CONTAINER = {"name": "fit", "env": [{"name": "A", "value": "{}"}, {"name": "TF_CONFIG", "value": JSON}]}
POD = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [CONTAINER]}}


def quotes_as(mark):
    return JSON.replace('"', mark)


def lines_ending_in(mark):
    return PRETTY.replace("\n", f"{mark}\n")


TEXTS = {
    "script": f"#!/bin/sh\n# it's {{fun\nf() {{ echo ${{HOME}}; }}\nexport TF_CONFIG='{PRETTY}'\nfit\n",
    "before a command": f"A=1 TF_CONFIG='{JSON}' python train.py --x '{{\"a\": 1}}'",
    "old one commented out": f"# export TF_CONFIG='{OTHER}'\nexport TF_CONFIG='{JSON}'  # was {OTHER}\n",
    "declare": f'declare -x HOME="/root"\ndeclare -x TF_CONFIG="{ESCAPED}"\n',
    "csh": f"setenv TF_CONFIG '{JSON}'",
    "repr in a shell": f"export TF_CONFIG={shlex.quote(repr(VALUE))}",
    "printf %q": "TF_CONFIG=" + "".join(f"\\{c}" if c in '{}[]", ' else c for c in JSON),
    "quotes reopened": "export TF_CONFIG='" + JSON.replace('"task"', "'\\\n'\"task\"") + "'",
    "heredoc": f"export TF_CONFIG=$(cat <<EOF\n{PRETTY}\nEOF\n)\n",
    "env file": f"# made by hand\nBATCH=32\nTF_CONFIG={JSON}\nOUT=/srv/run\n",
    "env file in quotes": f"BATCH=32\nTF_CONFIG='{JSON}'\n",
    "docker run": f'docker run -e "TF_CONFIG={ESCAPED}" fit:1',
    "dockerfile": f"FROM fit:1\nENV TF_CONFIG='{lines_ending_in(chr(92))}'\n",
    "cmd": f"@echo off\nREM set TF_CONFIG={OTHER}\nset TF_CONFIG={JSON}\npython train.py\n",
    "cmd in quotes": f'set "TF_CONFIG={JSON}"',
    "cmd continued": f"set TF_CONFIG={lines_ending_in('^')}",
    "powershell": f"$env:TF_CONFIG = '{JSON}'",
    "powershell backticks": '$env:TF_CONFIG = "' + quotes_as('`"') + '"',
    "powershell doubled": '$env:TF_CONFIG = "' + quotes_as('""') + '"',
    "powershell here-string": f"$env:TF_CONFIG = @'\n{PRETTY}\n'@\n",
    "notebook": f"%env TF_CONFIG={JSON}",
    "log": f"10:00:01,123 INFO [main] starting\n\x1b[32mI0105 fit.py:42]\x1b[0m TF_CONFIG: {JSON}\ndone\n",
    "log of a repr": f"INFO:tensorflow:TF_CONFIG environment variable: {VALUE}\n" * 2,
    "log of both": f"INFO:root:{VALUE}\nINFO:tensorflow:Using cluster_spec = {JOBS}, task_type = 'worker'\n",
    "log of a RunConfig": f"Using config: {{'_cluster_spec': ClusterSpec({JOBS}), '_x': <A object at 0x7f>}}",
    "log in JSON": json.dumps({"level": "info", "msg": f"TF_CONFIG={PRETTY}"}) + '\n{"msg": "done"}\n',
    "environ": f"environ({ {'HOME': '/root', 'TF_CONFIG': JSON} })",
    "pod": yaml.dump(POD, width=40),
    "pod in double quotes": yaml.dump(POD, width=40, default_style='"'),
    "pod in JSON": json.dumps(POD | {"metadata": {"annotations": {"applied": json.dumps(POD)}}}),
    "kubectl describe": f"Name:  fit-0\n    Environment:\n      TF_CONFIG:  {JSON}\n",
    "compose": f"services:\n  ash:\n    environment:\n      - TF_CONFIG={JSON}\n",
    "markdown": f"Use this:\n```json\n{PRETTY}\n```\n",
    "comments": "// the lab\n"
    + PRETTY.replace('"ps"', '/* one */ "ps"').replace('"worker": [', '"worker": [ // two'),
    "curly quotes": quotes_as("\u201d"),
    "python string": f"import os\nos.environ['TF_CONFIG'] = '''{PRETTY}'''\n",
    "python in pieces": f"os.environ['TF_CONFIG'] = ({JSON[:20]!r}\n    {JSON[20:]!r})\n",
    "python program": f'''"""Set TF_CONFIG={OTHER}"""
import json, os
PS, PATTERN = None, "\\d"
workers = {JOBS["worker"]}
config = {{"cluster": dict(worker=workers, ps=("store:2222",)), "task": {{"type": "worker", "index": rank}}}}
config["task"]["index"] = 1
os.environ["TF_CONFIG"] = json.dumps(config)
''',
    "python reuses it": f"c = {VALUE}\nspec = ClusterSpec(json.loads(os.environ['TF_CONFIG'])['cluster'])",
    "python with other addresses": f"kafka = {{'brokers': ['k1:9092']}}\nspec = ClusterSpec(cluster={JOBS})",
    "notebook cell": f"!pip install fit\njobs = {JOBS}\nconfig = {{'cluster': jobs, 'task': task}}\n",
    "hash in a string": f"INFO TF_CONFIG: {VALUE | {'job': {'args': ['a # b']}}}",
    "bytes": repr(JSON.encode()),
    "python indented": f"    jobs = {JOBS}\n    server = Server(tf.train.ClusterSpec(jobs), job_name=name)\n",
    "python prompts": f">>> ClusterSpec(\n...     {{'ps': ['store:2222'],\n... {str(JOBS)[23:]})\n",
    "python dict calls": f"tf_config = dict(cluster=dict(ps={JOBS['ps']}, worker={JOBS['worker']}))",
    "python sets other keys": f"def main(c):\n    c['environment'] = 'cloud'\nconfig = {VALUE}\nmain(config)",
    "python prompt": f">>> resolver.cluster_spec()\nClusterSpec({JOBS})\n",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_one_that_a_text_holds_is_taken(text):
    assert guess_form("ServerDef", text.encode()) == "json"
    made = draft(text)
    assert {job: list(tasks.values()) for job, tasks in topology(made.message).items()} == JOBS
    assert made.findings == []


@pytest.mark.parametrize(
    ("text", "code", "mentions"),
    [
        (f"TF_CONFIG='{JSON}' a &\nTF_CONFIG='{OTHER}' a", "several_inputs", "lines 1, 2"),
        (f"{JSON}\n{OTHER}\n", "several_inputs", "lines 1, 2"),
        (f"if a:\n    c = {JOBS}\nelse:\n    c = {{'worker': ['b:2222']}}", "several_inputs", "lines 2, 4"),
        (f"# export TF_CONFIG='{JSON}'\n", "no_tasks", "comment"),
        ("export TF_CONFIG=$(python make_config.py)", "not_literal", "print the value"),
        ("spec = ClusterSpec({'worker': FLAGS.hosts.split(',')})", "not_literal", "FLAGS.hosts"),
        ("c = {'cluster': {'worker': [f'{h}:2222' for h in hosts]}}", "not_literal", "hosts"),
        (f"c = {VALUE}\nc['cluster']['worker'].append('cedar:2222')", "not_literal", "line 2"),
        (f"c = {JOBS}\ndel c['ps']", "not_literal", "line 2"),
        (f"c = {JOBS}\nw = c['worker']\nw.pop()", "not_literal", "line 3"),
        (f"print 'old'\nc = {JOBS}\nc['worker'].pop()", "not_literal", "Line 3"),
        (f"def grow(c):\n    c['ps'] += more\njobs = {JOBS}\ngrow(jobs)", "not_literal", "line 2"),
        (f"c = {JOBS}\nfor hosts in c.values():\n    hosts.pop()", "not_literal", "line 3"),
        (f"self.c = {VALUE}\nself.c.get('cluster').pop('ps')", "not_literal", "line 2"),
        (f"c = json.loads({JSON!r})\ndel c['cluster']['ps']", "not_literal", "line 2"),
        (f"c = {JOBS}\nc['chief'] = more\nc = json.dumps(c)", "not_literal", "line 2"),
        (f"os.environ['TF_CONFIG'] = {JSON!r}.replace('ash', host)", "not_literal", "line 1"),
        (f"c = dict({JOBS}, chief=more)", "not_literal", "line 1"),
        (f"export TF_CONFIG='{JSON}'\nexport TF_CONFIG=$(python make.py)", "not_literal", "Line 2"),
        (f"c = {JOBS} | more", "not_literal", "more"),
        ("w = ['a:2222']\nw += more\nc = ClusterSpec({'worker': w})", "not_literal", "line 3"),
        ("c = ClusterSpec({'worker': [__import__('os').abort()]})", "not_literal", "abort"),
        ("export TF_CONFIG='" + JSON.replace(": 1}", ": '$RANK'}") + "'", "wrong_type", "placeholder"),
        ("export TF_CONFIG='" + JSON.replace("ash", "${HOST}") + "'", "address_host", "${HOST}"),
        (JSON.replace('"ash:2222"', "{{ hosts }}"), "syntax", "{{ hosts }}"),
        (f"\nINFO TF_CONFIG={JSON[: JSON.index('task') - 3]}", "syntax", "cut short"),
        (f"TF_CONFIG={quotes_as('')}", "not_literal", "TF_CONFIG"),
        (quotes_as(""), "syntax", "single quotes"),
        ('{"worker": ["a:2222"]}, "ps": ["b:2222"]}', "syntax", "column 23"),
        ('{"learner": ["a:2222"]}\n{"actor": ["b:2222"]}', "several_inputs", "lines 1, 2"),
        ("ClusterSpec({'worker': ['ash:2222' 'birch:2222']})", "address_host", "comma missing"),
        ("x = {'worker': ['a:2222'], 'worker': ['b:2222']}", "duplicate_key", "worker"),
        (f"INFO {JSON.replace('cluster', 'sparseCluster')}", "no_tasks", "only a part"),
        (f"INFO {JSON.replace('cluster', 'clustr')}", "no_tasks", "clustr"),
    ],
)
def test_what_is_not_exactly_one_is_refused_with_its_cause(text, code, mentions):
    first, *_ = findings(text)
    assert (first["severity"], first["code"]) == ("error", code), first
    assert mentions in first["message"]


@pytest.mark.parametrize("around", ["spec = {}", "INFO jobs: {}", "{}"])
def test_jobs_may_have_any_name(around):
    text = around.format({"learner": ["a:2222"]})
    assert topology(draft(text, guess_form("ServerDef", text.encode())).message) == {"learner": {0: "a:2222"}}
