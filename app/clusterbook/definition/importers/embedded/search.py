"""Takes the one TF_CONFIG or ClusterSpec out of a script, a program, a log or any other text."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from clusterbook.definition.importers.embedded import braces, python_clusters, python_source, quoting
from clusterbook.definition.importers.embedded.python_clusters import PRINT_IT
from clusterbook.definition.importers.embedded.python_source import Source, first_computed
from clusterbook.definition.names import ROLES
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.text import line_and_column, listing
from clusterbook.wire import json_syntax

_COMMENT_LINE = re.compile(r"^[ \t]*+(?:#|//|::|@?rem\s).*", re.MULTILINE | re.IGNORECASE)
_COMMENT_AFTER_CODE = re.compile(
    r"""^((?:[^"'#\n]++|"[^"\n]*+"|'[^'\n]*+')*+)(?<=[ \t])(# .*)""", re.MULTILINE
)
_NOTEBOOK_COMMAND = re.compile(r"^[!%](?!.*TF_CONFIG).*", re.MULTILINE)
_ASSIGNED_TO = re.compile(r"(\w++) *+= *+\Z")
_PYTHON_PROMPT = re.compile(r"^(?:>>>|\.\.\.) ", re.MULTILINE)
_SET_BY_A_COMMAND = re.compile(r"""\bTF_CONFIG="?(?:\$\(|`|\$\{TF_CONFIG/)(?!cat *+<<)""")
_NAMES_ONE = re.compile(r"TF_CONFIG|ClusterSpec|\btf_config(?= *+=)")
_SWAP_QUOTES = str.maketrans("'\"", "\"'")
_MOST_LOOKED_AT = 1000
_CHANGES_SEARCHED = 100_000


class Found(NamedTuple):
    line: int
    value: Any


def may_hold_one(text: str) -> bool:
    return bool(_NAMES_ONE.search(_without_comments(text))) or braces.has_telling_key(text)


def take_only_one(text: str, report: Report) -> Any:
    """None if the text has none. The same one twice counts as one."""
    source = _as_program(text)
    distinct: list[Found] = []
    for count, found in enumerate(_in_python(source) if source else _in_text(text)):
        if count == _MOST_LOOKED_AT:
            raise _several(distinct or [found], f"over {_MOST_LOOKED_AT:,}")
        if not any(other.value == found.value for other in distinct):
            distinct.append(found)
    # Other dictionaries of addresses count only where nothing has TensorFlow's own keys.
    distinct = [one for one in distinct if {"cluster", *ROLES} & set(one.value)] or distinct
    # A program or a log often shows a TF_CONFIG, and its cluster by itself too.
    clusters = [found.value.get("cluster") for found in distinct]
    distinct = [found for found in distinct if found.value not in clusters]
    if len(distinct) > 1:
        raise _several(distinct, f"{len(distinct):,}")
    if not distinct:
        _explain_absence(text)
        return None
    json_syntax.check_keys_and_depth(distinct[0].value, report)
    return distinct[0].value


def _several(found: list[Found], how_many: str) -> Invalid:
    lines = listing([str(one.line) for one in found])
    return refusal(
        "several_inputs",
        "",
        f"The input holds several TF_CONFIGs or ClusterSpecs ({how_many}, on lines {lines}), "
        "so it is not clear which is meant. Keep one.",
    )


def _explain_absence(text: str) -> None:
    if braces.has_telling_key(text) and not braces.has_telling_key(_without_comments(text)):
        raise refusal("no_tasks", "", "The only TF_CONFIG or ClusterSpec here is in a comment. Take it out.")
    if (word := _NAMES_ONE.search(text)) and not text.lstrip().startswith(("{", "[")):
        line, _ = line_and_column(text, word.start())
        raise refusal(
            "not_literal",
            "",
            f"Line {line} names {word[0]}, but its value is not written out as JSON or a Python dict. "
            + PRINT_IT,
            line,
        )


def _without_comments(text: str) -> str:
    """Also without Python's prompts. Spaces take their place, so that lines and columns stay right."""
    text = _PYTHON_PROMPT.sub("    ", text)
    text = _COMMENT_LINE.sub(lambda comment: " " * len(comment[0]), text)
    return _COMMENT_AFTER_CODE.sub(lambda line: line[1].ljust(len(line[0])), text)


def _as_program(text: str) -> Source | None:
    if braces.starts_with_brace(_without_comments(text)):
        return None
    return python_source.parse(_NOTEBOOK_COMMAND.sub("", text))


def _check_not_changed_later(text: str, start: int, end: int) -> None:
    """For a script, and for Python that does not parse, such as Python 2."""
    changes = [_SET_BY_A_COMMAND]
    if variable := _ASSIGNED_TO.search(text[max(0, start - 80) : start]):
        changes.append(re.compile(rf"""^[ \t]*+(?:del )?{variable[1]}(?:\[(?!["']task)|\.)""", re.MULTILINE))
    for pattern in changes:
        if change := pattern.search(text, end, end + _CHANGES_SEARCHED):
            line, _ = line_and_column(text, change.end())
            raise refusal("not_literal", "", f"Line {line} may change the cluster. {PRINT_IT}", line)


def _in_text(text: str, first_line: int = 1) -> Iterator[Found]:
    text = _without_comments(text)
    line, counted_to = first_line, 0
    for start, end in braces.spans(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
        _check_not_changed_later(text, start, end)
        readings = list(quoting.readings(text[start:end], opened_by=text[start - 1 : start]))
        for reading in readings:
            if (value := _dictionary(reading)) is not None:
                yield Found(line, value)
                break
        else:
            indent = start - text.rfind("\n", 0, start) - 1
            raise _unreadable("\n" * (line - 1) + " " * indent + readings[0])


def _dictionary(text: str) -> Any:
    """The dictionary that is all of the text, in JSON or in Python."""
    try:
        return json_syntax.load(text, Report())
    except Invalid as error:
        if error.findings[0]["code"] != "syntax":
            raise
    source = python_source.parse(text)
    if source is None:
        return None
    match source.tree.body:
        case [ast.Expr(ast.Dict() as node)]:
            value = python_clusters.without_unsaved_parts(source.value(node))
            return None if first_computed(value) else value
    return None


def _unreadable(text: str) -> Invalid:
    """`text` is padded, so that its lines and columns are those of the input."""
    if text.count("'") > text.count('"'):  # With JSON's quotes, the JSON reader can find a dict's fault.
        text = re.sub(r"\bu(?=')", " ", text).translate(_SWAP_QUOTES)
    try:
        json_syntax.load(text, Report())
    except Invalid as error:
        return error
    return refusal("syntax", "", "The TF_CONFIG or ClusterSpec is neither JSON nor a Python dict.")


def _in_python(source: Source) -> Iterator[Found]:
    for line, value in python_clusters.in_source(source):
        if isinstance(value, str):
            yield from _in_text(value, line)
        else:
            yield Found(line, value)
