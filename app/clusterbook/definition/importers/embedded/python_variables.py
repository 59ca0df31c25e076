"""Finds which of a Python program's values stay as they are written."""

import ast
import re
from collections import Counter, defaultdict
from typing import NamedTuple

_CHANGING_METHOD = re.compile(
    "append|clear|extend|insert|pop|remove|reverse|setdefault|sort|update|replace|format"
)
_UNSAVED_KEYS = ("task", "environment", "model_dir")


class Variables(NamedTuple):
    constants: dict[str, ast.expr]  # The value of each variable that is set once.
    change_of: dict[ast.expr, ast.expr]  # For each value that is changed later, the code that changes it.


def read_variables(tree: ast.Module) -> Variables:
    nodes = list(ast.walk(tree))
    assignments = [(target, value) for node in nodes for target, value in _assignments_by(node)]
    times_set = Counter(
        node.arg if isinstance(node, ast.arg) else node.id
        for node in nodes
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    )
    constants = {
        target.id: value
        for target, value in assignments
        if isinstance(target, ast.Name) and times_set[target.id] == 1
    }

    given_to: dict[str | None, list[ast.expr]] = defaultdict(list)
    for name, value in [*((_name(target), value) for target, value in assignments), *_other_names(nodes)]:
        given_to[name].append(value)
    # A change to a variable is a change to each value that it was given, which may be another variable.
    change_of: dict[ast.expr, ast.expr] = {}
    pending = [change for node in nodes if (change := _change_by(node))]
    while pending:
        part, code = pending.pop()
        if whole := _whole_of(part):
            change_of[whole] = code
            if name := _name(whole):
                pending += [(value, code) for value in given_to.pop(name, [])]
    return Variables(constants, change_of)


def _assignments_by(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    if isinstance(node, ast.Assign):
        return [(target, node.value) for target in node.targets]
    return [(node.target, node.value)] if isinstance(node, ast.AnnAssign) and node.value else []


def _change_by(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """What the node changes, and the code to show for it."""
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            return node, node
        case ast.AugAssign(target):
            return target, target
        case ast.Call(ast.Attribute(target, method)) if _CHANGING_METHOD.fullmatch(method):
            return target, node
    return None


def _other_names(nodes: list[ast.AST]) -> list[tuple[str | None, ast.expr]]:
    """The names that values get in a loop, and as arguments of the program's own functions."""
    parameters = {
        node.name: [parameter.arg for parameter in node.args.args]
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }
    named: list[tuple[str | None, ast.expr]] = []
    for node in nodes:
        match node:
            case ast.For(target, items):
                named += [(_name(part), items) for part in ast.walk(target)]
            case ast.Call(ast.Name(function), values, keywords) if function in parameters:
                named += zip(parameters[function], values, strict=False)
                named += [(keyword.arg, keyword.value) for keyword in keywords]
    return named


def _name(node: ast.AST) -> str | None:
    """Of a variable, or of an attribute such as self.config."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _whole_of(part: ast.expr) -> ast.expr | None:
    """The x of x["a"]["b"], x.get("a") or json.loads(x). None if the part is one that is not saved."""
    first_key = None
    while True:
        match part:
            case ast.Subscript(whole, key):
                part, first_key = whole, getattr(key, "value", None)
            case ast.Call(ast.Attribute(whole, "get" | "values" | "items" | "copy")):
                part = whole
            case ast.Call(function, [whole]) if _name(function) == "loads":
                part = whole
            case _:
                return None if first_key in _UNSAVED_KEYS else part
