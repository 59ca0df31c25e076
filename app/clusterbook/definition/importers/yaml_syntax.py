"""YAML, with every scalar left as text, and measured before any alias is followed."""

from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

from clusterbook.findings import refusal
from clusterbook.text import printable, quote
from clusterbook.wire.json_syntax import syntax_error
from clusterbook.wire.limits import MAX_DEPTH, check_value_count, too_deep

MAX_YAML_VALUES = 100_000


class _Loader(yaml.CSafeLoader):
    # Without YAML's guessing of types, a name such as `no` or `1e3` stays what it says.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":merge", ":null"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Only before merging: a key may override one that `<<` brings in.
        if node not in self._checked:
            self._checked.add(node)
            seen: set[Hashable] = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        raise yaml.MarkedYAMLError(
                            None, None, f"the key {quote(key.value)} is given twice", key.start_mark
                        )
                    seen.add(key.value)
        super().flatten_mapping(node)


def _as_text(loader: Any, node: yaml.Node) -> Any:
    return loader.construct_scalar(node)


for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_text)


def load_documents(text: str) -> list[Any]:
    try:
        _measure(text)
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
        raise syntax_error("YAML", line + 1, column + 1, printable(str(error.problem)[:300])) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise refusal("syntax", "", f"Not valid YAML: {printable(str(error).splitlines()[0])}.") from None


def _measure(text: str) -> None:
    total = 0
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            sizes[event.anchor] = MAX_YAML_VALUES  # Until it ends, an alias to it would be endless.
            if len(open_nodes) > MAX_DEPTH:
                raise too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = total - before
            continue
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        check_value_count(total, MAX_YAML_VALUES)
