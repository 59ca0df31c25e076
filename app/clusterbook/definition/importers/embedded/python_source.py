"""Values written in Python, read from the syntax tree. Nothing is run."""

import ast
import re
import textwrap
import warnings
from decimal import Decimal
from typing import Any, NamedTuple

from clusterbook.definition.importers.embedded.python_variables import read_variables
from clusterbook.wire.json_syntax import object_of
from clusterbook.wire.limits import MAX_DEPTH, MAX_VALUES, check_task_count, check_value_count, too_deep

_FILENAME = "<clusterbook input>"
# The parser warns of odd escapes in the source, which are no concern of ours.
warnings.filterwarnings("ignore", module=_FILENAME)

_STRING_OR_SPACE = re.compile(r""""[^"\n]*+"|'[^'\n]*+'|\s++""")
_END_OF_ADDRESS = re.compile(r""":[0-9]++["']""")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_KEEP_THEIR_ARGUMENT = ("ClusterSpec", "dumps", "dict", "OrderedDict", "list", "tuple")


class Computed(NamedTuple):
    """Stands for a value that only running the program would give."""

    node: ast.expr


def parse(text: str) -> "Source | None":
    """None unless the text is Python."""
    # A syntax tree takes hundreds of bytes for each character outside strings.
    if len(_STRING_OR_SPACE.sub("", text)) > MAX_VALUES // 2:
        return None
    check_task_count(len(_END_OF_ADDRESS.findall(text)) // 2)  # A program may list each address twice.
    try:
        return Source(ast.parse(textwrap.dedent(text), _FILENAME))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def called(node: ast.AST) -> str:
    """The last part of the name that a call calls, such as "dumps" for json.dumps(...)."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


class Source:
    """A program, with the variables that can be followed: those that are set once and never changed."""

    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._values_read = 0
        self._constants, self._change_of = read_variables(tree)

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


def first_computed(value: Any) -> Computed | None:
    if isinstance(value, Computed):
        return value
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(first_computed, items)), None)
