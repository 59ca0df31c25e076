"""Values written in Python, read from the syntax tree. Nothing is run."""

import ast
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from clusterbook.wire.json_syntax import object_of
from clusterbook.wire.limits import MAX_DEPTH, MAX_VALUES, check_value_count, too_deep

_FILENAME = "<clusterbook input>"
# The parser warns of odd escapes in the source, which are no concern of ours.
warnings.filterwarnings("ignore", module=_FILENAME)

_STRING_OR_SPACE = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|\s++""")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_KEEP_THEIR_ARGUMENT = ("ClusterSpec", "dumps", "dict", "OrderedDict", "list", "tuple")
_CHANGING_METHOD = re.compile("append|clear|extend|insert|pop|remove|reverse|setdefault|sort|update")


class Computed(NamedTuple):
    """Stands for a value that only running the program would give."""

    node: ast.expr


def parse(text: str) -> "Source | None":
    """None unless the text is Python."""
    # A syntax tree takes hundreds of bytes for each character outside strings.
    if len(_STRING_OR_SPACE.sub("", text)) > MAX_VALUES // 2:
        return None
    try:
        return Source(ast.parse(textwrap.dedent(text), _FILENAME))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def called(node: ast.AST) -> str:
    """The last part of the name that a call calls, such as "dumps" for json.dumps(...)."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


class Source:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._values_read = 0
        self._assigned: dict[str, ast.expr] = {}
        self._changes: dict[str, ast.expr] = {}
        times_set: Counter[str] = Counter()
        for node in ast.walk(tree):
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Name):
                        self._assigned[target.id] = node.value
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                times_set[node.id] += 1
            elif isinstance(node, ast.arg):
                times_set[node.arg] += 1
            for name, change in _changes_by(node):
                self._changes[name] = change
        for name, change in list(self._changes.items()):  # It may be another name for part of a variable.
            if name in self._assigned and (whole := _variable_of(self._assigned[name])):
                self._changes[whole] = change
        self._change_of = {
            self._assigned[name]: change for name, change in self._changes.items() if name in self._assigned
        }
        self._constants = {name: node for name, node in self._assigned.items() if times_set[name] == 1}

    def value(self, node: ast.expr, depth: int = 0) -> Any:
        """As `json_syntax.load` would give it, with Computed for each part that is not written out."""
        self._values_read += 1
        check_value_count(self._values_read)
        if depth > MAX_DEPTH:
            raise too_deep()
        if node in self._change_of:
            return Computed(self._change_of[node])
        match node:
            case ast.Constant(value=float(number)):
                return Decimal(str(number))
            case ast.Constant(value=str() | None) | ast.Constant(value=int()) if _is_short(node.value):
                return node.value
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int(number))) if _is_short(number):
                return -number
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item, depth + 1) for item in items]
            case ast.Dict(keys, values):
                return self._object(node, list(zip(keys, values, strict=True)), depth)
            case ast.Call(args=[], keywords=keywords) if called(node) == "dict":
                pairs = [(ast.Constant(word.arg) if word.arg else None, word.value) for word in keywords]
                return self._object(node, list(pairs), depth)
            case ast.Call(args=[], keywords=[ast.keyword("cluster", jobs)]) if called(node) == "ClusterSpec":
                return self.value(jobs, depth + 1)
            case ast.Call(args=[only], keywords=keywords) if called(node) in _KEEP_THEIR_ARGUMENT:
                if not keywords or called(node) == "dumps":
                    return self.value(only, depth + 1)
            case ast.Call(ast.Attribute(owner, "as_dict")):
                return self.value(owner, depth + 1)
            case ast.Name(name) if name in self._constants:
                return self.value(self._constants[name], depth + 1)
            case ast.Name(name) if name in _JSON_WORDS:
                return _JSON_WORDS[name]
        return Computed(node)

    def _object(self, node: ast.expr, pairs: list[tuple[ast.expr | None, ast.expr]], depth: int) -> Any:
        keys = [key and self.value(key, depth + 1) for key, _ in pairs]
        if not all(isinstance(key, str | int) for key in keys):
            return Computed(node)
        values = [self.value(value, depth + 1) for _, value in pairs]
        return object_of(list(zip(map(str, keys), values, strict=True)))


def _is_short(constant: object) -> bool:
    """Python refuses to print a number of thousands of digits."""
    return not isinstance(constant, int) or constant.bit_length() < 1000


def _changes_by(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The variable whose content a statement changes in place, with that change."""
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            change: ast.expr = node
            target: ast.expr = node
        case ast.AugAssign(target):
            change = target
        case ast.Call(ast.Attribute(target, method)) if _CHANGING_METHOD.fullmatch(method):
            change = node
        case _:
            return
    if name := _variable_of(target):
        yield name, change


def _variable_of(part: ast.expr) -> str | None:
    """The x of x["a"]["b"], unless the part is within x["task"], which is not saved."""
    first_key = None
    while isinstance(part, ast.Subscript):
        first_key = getattr(part.slice, "value", None)
        part = part.value
    return part.id if isinstance(part, ast.Name) and first_key != "task" else None


def first_computed(value: Any) -> Computed | None:
    if isinstance(value, Computed):
        return value
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(first_computed, items)), None)
