"""Takes the one TF_CONFIG or ClusterSpec out of a script, a program, a log or any other text."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from clusterbook.definition.importers import braces, python_source, quoting
from clusterbook.definition.importers.python_source import Computed, Source, called, first_computed
from clusterbook.errors import Invalid
from clusterbook.findings import Report, refusal
from clusterbook.text import line_and_column, listing, quote
from clusterbook.wire import json_syntax

_COMMENT_LINE = re.compile(r"^[ \t]*+(?:#|//|::|@?rem\s).*|[ \t]# .*", re.MULTILINE | re.IGNORECASE)
_TELLING_WORDS = re.compile(r"TF_CONFIG|ClusterSpec")
_SWAP_QUOTES = str.maketrans("'\"", "\"'")
_MOST_LOOKED_AT = 1000


class Found(NamedTuple):
    line: int
    value: Any


def may_hold_one(text: str) -> bool:
    return bool(_TELLING_WORDS.search(_without_comments(text))) or braces.has_telling_key(text)


def take_only_one(text: str, report: Report) -> Any:
    """None if the text has none. The same one twice counts as one."""
    source = None if braces.starts_with_one(_without_comments(text)) else python_source.parse(text)
    distinct: list[Found] = []
    for count, found in enumerate(_in_python(source) if source else _in_text(text)):
        if count == _MOST_LOOKED_AT:
            raise _several(distinct or [found], f"over {_MOST_LOOKED_AT:,} times")
        if not any(other.value == found.value for other in distinct):
            distinct.append(found)
    # A program or a log often shows a TF_CONFIG, and its cluster by itself too.
    clusters = [found.value.get("cluster") for found in distinct]
    distinct = [found for found in distinct if found.value not in clusters]
    if len(distinct) > 1:
        raise _several(distinct, f"{len(distinct):,} times")
    if not distinct:
        _explain_absence(text)
        return None
    json_syntax.check_keys_and_depth(distinct[0].value, report)
    return distinct[0].value


def _several(found: list[Found], how_often: str) -> Invalid:
    lines = listing([str(one.line) for one in found])
    return refusal(
        "several_inputs",
        "",
        f"The input has a TF_CONFIG or a ClusterSpec {how_often} (see lines {lines}), "
        "and there is no telling which of the several is meant. Keep one.",
    )


def _explain_absence(text: str) -> None:
    if braces.has_telling_key(text) and not braces.has_telling_key(_without_comments(text)):
        raise refusal("no_tasks", "", "The only TF_CONFIG or ClusterSpec here is in a comment. Take it out.")
    if (word := _TELLING_WORDS.search(text)) and not text.lstrip().startswith(("{", "[")):
        line, _ = line_and_column(text, word.start())
        raise refusal(
            "not_literal",
            "",
            f"Line {line} names {word[0]}, but its value is not written out as JSON or a Python dict. "
            "Nothing is run, so print the value and give that.",
            line,
        )


def _without_comments(text: str) -> str:
    return _COMMENT_LINE.sub(lambda comment: " " * len(comment[0]), text)


def _in_text(text: str, first_line: int = 1) -> Iterator[Found]:
    text = _without_comments(text)
    line, counted_to = first_line, 0
    for start, end in braces.spans(text):
        line, counted_to = line + text.count("\n", counted_to, start), start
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
    match source and source.tree.body:
        case [ast.Expr(ast.Dict() as node)] if source:
            value = _without_unsaved_parts(source.value(node))
            return None if first_computed(value) else value
    return None


def _unreadable(text: str) -> Invalid:
    """`text` is padded, so that its lines and columns are those of the input."""
    try:
        # With its quotes swapped, a Python dict is near enough to JSON for its fault to be found.
        json_syntax.load(
            text.translate(_SWAP_QUOTES) if text.count("'") > text.count('"') else text, Report()
        )
    except Invalid as error:
        return error
    return refusal("syntax", "", "The TF_CONFIG or ClusterSpec is neither JSON nor a Python dict.")


def _in_python(source: Source) -> Iterator[Found]:
    pending: list[ast.AST] = [source.tree]
    while pending:
        match part := pending.pop():
            case ast.Expr(ast.Constant()):
                pass  # A docstring, or code that was put in quotes to switch it off.
            case ast.Constant(str(text)) if braces.has_telling_key(text):
                yield from _in_text(text, part.lineno)
            case ast.BinOp() | ast.JoinedStr() if _is_built_from_one(part):
                raise _not_written_out(Computed(part))
            case ast.BinOp() | ast.JoinedStr():
                pass
            case ast.Dict() | ast.Call() if _is_one(part):
                yield _written_out(Found(part.lineno, source.value(part)))
            case _:
                pending += reversed(list(ast.iter_child_nodes(part)))


def _holds_config_text(node: ast.expr) -> bool:
    return any(
        isinstance(inner, ast.Constant)
        and isinstance(inner.value, str)
        and braces.has_telling_key(inner.value)
        for inner in ast.walk(node)
    )


def _is_built_from_one(node: ast.expr) -> bool:
    return _holds_config_text(node) or any(map(_is_one, ast.walk(node)))


def _items(node: ast.AST) -> dict[Any, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.Call) and called(node) == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords}
    return {}


def _has_jobs(node: ast.AST) -> bool:
    items = _items(node)
    return any(isinstance(items.get(role), ast.List | ast.Tuple) for role in braces.ROLES)


def _is_one(node: ast.AST) -> bool:
    items = _items(node)
    if "cluster" in items and ("task" in items or _items(items["cluster"])):
        return True
    if "task" in items and any(map(_has_jobs, items.values())):  # With "cluster" misspelt.
        return True
    return called(node) == "ClusterSpec" or _has_jobs(node)


def _written_out(found: Found) -> Found:
    if computed := first_computed(_without_unsaved_parts(found.value)):
        raise _not_written_out(computed)
    if not isinstance(found.value, dict):
        problem = f"Line {found.line} has {quote(found.value)} where jobs belong."
        raise refusal("wrong_type", "", problem, found.line)
    return found


def _without_unsaved_parts(value: Any) -> Any:
    """Only the jobs and the protocol of a TF_CONFIG are saved, so the rest may be computed."""
    if isinstance(value, dict) and "cluster" in value:
        for key in list(value):
            if key not in ("cluster", "rpc_layer", *braces.ROLES) and first_computed(value[key]):
                del value[key]
    return value


def _not_written_out(computed: Computed) -> Invalid:
    line = computed.node.lineno
    try:
        code = ast.unparse(computed.node)
    except (RecursionError, ValueError):
        code = "..."
    return refusal(
        "not_literal",
        "",
        f"The cluster depends on {quote(code)} on line {line}, which only running the program would give. "
        "Nothing is run, so print the TF_CONFIG or ClusterSpec and give that.",
        line,
    )
