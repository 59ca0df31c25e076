"""Finds the line of a manifest that a finding's pointer stands for."""

from collections.abc import Callable
from typing import Any

from clusterbook.definition.yaml_syntax import Document, Mapping, Sequence


def line_finder(document: Document, job_lines: list[tuple[int, dict[int, int]]]) -> Callable[[str], int]:
    """A pointer leads into the message, or else to one of the manifest's own keys."""
    manifest = document.value

    def line_of(pointer: str) -> int:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        match steps:
            case ["cluster", "job", position, "tasks", index]:
                job_line, task_lines = job_lines[int(position)]
                return task_lines.get(int(index), job_line)
            case ["cluster", "job", position, *_]:
                return job_lines[int(position)][0]
            case ["cluster", *_]:
                return _follow(manifest, ["jobs"], document.line)
            case [first, *_] if first not in manifest:
                return _follow(manifest, ["options", *steps], document.line)
        return _follow(manifest, steps, document.line)

    return line_of


def _follow(value: Any, steps: list[str], line: int) -> int:
    """The line of the last step that the file has."""
    for step in steps:
        if isinstance(value, Sequence) and step.isdecimal() and int(step) < len(value):
            value, line = value[int(step)], value.lines[int(step)]
        elif isinstance(value, Mapping) and (key := _spelling_in(value, step)) is not None:
            value, line = value[key], value.lines[key]
        else:
            break
    return line


def _spelling_in(mapping: Mapping, name: str) -> str | None:
    first, *others = name.split("_")
    camel_case = first + "".join(word.capitalize() for word in others)
    return next((key for key in (name, camel_case) if key in mapping), None)
