"""YAML as plain values that know their lines.

The values are built from libyaml's events. PyYAML's own loaders forget lines, let a repeated key overwrite
another, follow aliases without limit, and read `no` as false and `010` as 8. Here only true, false and null
are more than text.
"""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

import yaml

from clusterbook.errors import Invalid
from clusterbook.findings import refusal
from clusterbook.text import printable, quote
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import MAX_DEPTH, MAX_DOCUMENTS, MAX_VALUES, check_value_count, too_deep
from clusterbook.wire.placeholders import NOT_FILLED_IN, find_placeholder

_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", "")),
}
_PLAIN_TAGS = (None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "map", "seq")))
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")  # All that YAML counts as one.
_BARE_FRACTION = re.compile(r"\.[0-9]++")
_CONFLICT_MARK = re.compile(r"<{7} ")
_TEMPLATE_STATEMENT = re.compile(r"\s*+\{[{%]")
_SYNTAX_HINTS = {
    r"^```": "Remove the Markdown fence",
    r"^(?:kind|apiVersion):": 'If a new document starts here, put "---" on a line before it',
    r"^ *+\t": "Indent with spaces, not tabs",
    r"(?<![^\s\[,])\*(?![A-Za-z_])": 'Put an open address in quotes, as in "*" or "*+"',
    r"\w\[[0-9]|(?<![\"'])\[[0-9A-Fa-f]*+:[0-9A-Fa-f:]++\]": "Put an address that has brackets in quotes",
}


class Mapping(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class Sequence(list[Any]):
    def __init__(self) -> None:
        self.lines: list[int] = []


class QuotedDigits(str):
    """Such as "2", which stricter readers than this do not take for a number."""


class Document(NamedTuple):
    value: Any
    line: int  # Where its content starts.
    span: slice  # Of `split_lines(text)`.


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


def split_lines(text: str) -> list[str]:
    return _LINE_BREAK.split(text)


def load_documents(text: str, most_values: int = MAX_VALUES) -> list[Document]:
    """The documents that are not empty."""
    check_value_count(max(text.count("\n"), text.count(",")))
    try:
        documents = list(islice(_Builder(text, most_values).documents(), MAX_DOCUMENTS + 1))
    except yaml.MarkedYAMLError as error:
        raise _explain(error, split_lines(text)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise refusal("syntax", "", f"Not valid YAML: {printable(str(error).splitlines()[0])}.") from None
    if len(documents) > MAX_DOCUMENTS:
        message = f"The file has more than {MAX_DOCUMENTS:,} YAML documents, which is the limit. Split it."
        raise refusal("too_many_values", "", message)
    return documents


def _explain(error: Any, lines: list[str]) -> Invalid:
    for number, line in enumerate(lines, 1):
        if _CONFLICT_MARK.match(line):
            return syntax_error("YAML", number, 1, "git has marked a merge conflict here. Resolve it")
    at = min(error.problem_mark.line, len(lines) - 1)
    statements = (number for number, line in enumerate(lines) if _TEMPLATE_STATEMENT.match(line))
    for number in (at, next(statements, at)):
        if placeholder := find_placeholder(lines[number]):
            problem = f"{quote(placeholder[0])} is {NOT_FILLED_IN}"
            return syntax_error("YAML", number + 1, placeholder.start() + 1, problem)
    hints = [hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, lines[at])]
    if odd := next((number for number, line in enumerate(lines[: at + 1], 1) if "\u00a0" in line), None):
        hints.append(f"Line {odd} has a no-break space, as from a web page. Replace it with a plain one")
    problem = ". ".join([printable(str(error.problem)[:300]), *hints])
    return syntax_error("YAML", at + 1, error.problem_mark.column + 1, problem)


def _plain_scalar(text: str) -> Any:
    if _BARE_FRACTION.fullmatch(text):
        return f"0{text}"  # YAML allows .9, where JSON's numbers need 0.9.
    return _WORDS.get(text, text)


def _fault(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Builder:
    """Counts values and nesting as if every alias were written out, without writing it out."""

    def __init__(self, text: str, most_values: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
        self._most_values = most_values
        self._values = 0
        self._deepest = 0
        self._anchors: dict[str, _Anchored] = {}

    def documents(self) -> Iterator[Document]:
        for start in self._events:
            if isinstance(start, yaml.DocumentStartEvent):
                self._anchors = {}
                first: Any = next(self._events)
                value = self._value(first, depth=0)
                marks: Any = start.start_mark, next(self._events).end_mark
                span = slice(marks[0].line, marks[1].line + (marks[1].column > 0))
                if value is not None:
                    yield Document(value, first.start_mark.line + 1, span)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(event, f"nothing before it has the anchor {quote(event.anchor)}")
            anchored = self._anchors[event.anchor]
            self._count(anchored.size, depth + anchored.height)
            return anchored.value
        if event.tag not in _PLAIN_TAGS:
            raise _fault(event, f"the tag {quote(event.tag)} has no meaning here. Write the value itself")
        if event.anchor is None:
            return self._build(event, depth)
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        value = self._build(event, depth)
        self._anchors[event.anchor] = _Anchored(value, self._values - values_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        check_value_count(self._values, self._most_values)
        if depth > MAX_DEPTH + 1:  # A manifest holds its message one level down.
            raise too_deep()

    def _build(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(1, depth)
            if not event.style and event.tag is None:
                return _plain_scalar(event.value)
            return QuotedDigits(event.value) if event.style and event.value.isdigit() else event.value
        self._count(1, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        sequence = Sequence()
        for item in self._until(yaml.SequenceEndEvent):
            sequence.append(self._value(item, depth + 1))
            sequence.lines.append(item.start_mark.line + 1)
        return sequence

    def _until(self, end: type) -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, end), self._events)

    def _mapping(self, depth: int) -> Mapping:
        mapping = Mapping()
        merged: list[Any] = []
        for key in self._until(yaml.MappingEndEvent):
            if not hasattr(key, "value"):
                raise _fault(key, "a key must be plain text")
            if key.value in mapping:
                raise _fault(key, f"the key {quote(key.value)} is given twice")
            value = self._value(next(self._events), depth)
            if key.value == "<<" and not key.style:
                others = value if isinstance(value, list) else [value]
                if not all(isinstance(other, Mapping) for other in others):
                    raise _fault(key, "<< takes a mapping, or a list of them")
                merged += others
            else:
                mapping[key.value], mapping.lines[key.value] = value, key.start_mark.line + 1
        for other in merged:
            for name in other:
                if name not in mapping:
                    mapping[name], mapping.lines[name] = other[name], other.lines[name]
        return mapping
