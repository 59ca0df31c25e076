import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def load(name):
    lines = (ROOT / "tests" / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def each_case(name):
    return pytest.mark.parametrize("case", load(name), ids=lambda case: case["id"])


def server_def(options=None, **jobs):
    """A ServerDef in JSON form, from jobs given as lists or as sparse maps."""
    listed = [
        {
            "name": name,
            "tasks": {
                str(i): at for i, at in (tasks.items() if isinstance(tasks, dict) else enumerate(tasks))
            },
        }
        for name, tasks in jobs.items()
    ]
    return {"cluster": {"job": listed}, **(options or {})}


def hosts(count, prefix="node"):
    return [f"{prefix}{index:05}.example:2222" for index in range(count)]
