"""Finds each TF_CONFIG and ClusterSpec in a Python program."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from clusterbook.definition.importers.embedded import braces
from clusterbook.definition.importers.embedded.python_source import Computed, Source, called, first_computed
from clusterbook.definition.names import ROLES
from clusterbook.errors import Invalid
from clusterbook.findings import refusal
from clusterbook.text import quote

PRINT_IT = "Nothing is run, so print the value and give that."


def in_source(source: Source) -> Iterator[tuple[int, Any]]:
    """Each with its line: a dict, or a string that has one in it. Refuses one that is computed."""
    pending: list[ast.AST] = [source.tree]
    while pending:
        match part := pending.pop():
            case ast.Expr(ast.Constant()):
                pass  # A docstring, or code that was put in quotes to switch it off.
            case ast.Constant(str(text)) if braces.has_telling_key(text):
                if computed := first_computed(source.value(part)):
                    raise _not_written_out(computed)
                yield part.lineno, text
            case ast.BinOp() | ast.JoinedStr() if _is_built_from_one(part):
                raise _not_written_out(Computed(part))
            case ast.BinOp() | ast.JoinedStr():
                pass
            case ast.Call(args=[_], keywords=[_, *_]) if called(part) == "dict" and _is_built_from_one(part):
                raise _not_written_out(Computed(part))
            case ast.Dict() | ast.Call() if _is_one(part):
                value = source.value(part)
                if called(part) == "ClusterSpec" and not isinstance(value, dict):
                    pending += ast.iter_child_nodes(part)  # It only uses jobs that come from elsewhere.
                elif computed := first_computed(without_unsaved_parts(value)):
                    raise _not_written_out(computed)
                else:
                    yield part.lineno, value
            case _:
                pending += reversed(list(ast.iter_child_nodes(part)))


def _is_built_from_one(node: ast.expr) -> bool:
    return any(_is_one(part) or braces.has_telling_key(_string(part)) for part in ast.walk(node))


def _string(node: ast.AST) -> str:
    """Empty unless the node is a string."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _items(node: ast.AST) -> dict[Any, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.Call) and called(node) == "dict":
        return {keyword.arg: keyword.value for keyword in node.keywords}
    return {}


def _has_jobs(node: ast.AST) -> bool:
    items = _items(node)
    return any(
        isinstance(tasks, ast.List | ast.Tuple) and (name in ROLES or _starts_with_address(tasks.elts))
        for name, tasks in items.items()
    )


def _starts_with_address(items: list[ast.expr]) -> bool:
    return bool(items and re.match(braces.ADDRESS, _string(items[0])))


def _is_one(node: ast.AST) -> bool:
    items = _items(node)
    if "cluster" in items and ("task" in items or _items(items["cluster"])):
        return True
    if "task" in items and any(map(_has_jobs, items.values())):  # With "cluster" misspelt.
        return True
    return called(node) == "ClusterSpec" or _has_jobs(node)


def without_unsaved_parts(value: Any) -> Any:
    """Only the jobs and the protocol of a TF_CONFIG are saved, so the rest may be computed."""
    if isinstance(value, dict) and "cluster" in value:
        for key in list(value):
            if key not in ("cluster", "rpc_layer", *ROLES) and first_computed(value[key]):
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
        + PRINT_IT,
        line,
    )
