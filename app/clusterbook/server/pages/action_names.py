"""Says in words what a form does, so that nobody carries out a held one without knowing."""

import re
from collections import defaultdict
from urllib.parse import parse_qsl, unquote

from clusterbook.server.pages.posts import Fields
from clusterbook.text import quote

_RECORD = "/(?P<noun>cluster|profile)s/(?P<record>[^/]+)"
# The form's path, a field that it must have, and the words. The first row that fits is used.
_ACTIONS = (
    ("/new/(?P<noun>cluster|profile)s", "", "go on with the new {noun} {name}"),
    (f"{_RECORD}/edit", "", "go on with your edit of the {noun} {record}"),
    (f"{_RECORD}/archive", "", "archive the {noun} {record}"),
    (f"{_RECORD}/restore", "", "restore the {noun} {record}"),
    (f"{_RECORD}/rollback", "", "roll back the {noun} {record}"),
    (f"{_RECORD}/launches/(?P<launch>[^/]+)/delete", "", "delete the launch {launch} of {record}"),
    ("/convert", "", "convert your file"),
    ("/tokens", "revoke", "revoke the token {revoke}"),
    ("/tokens", "", "create the token {name}"),
    ("/people", "shut_out", "shut out {name}"),
    ("/people", "", "let {name} in again"),
)


def action_name(target: str, fields: Fields) -> str:
    """A phrase such as: archive the cluster "resnet"."""
    path, _, query = target.partition("?")
    path = unquote(path)
    for pattern, needed, words in _ACTIONS:
        found = re.fullmatch(pattern, path)
        if found and (not needed or needed in fields):
            given = dict(parse_qsl(query)) | fields | found.groupdict()
            values = defaultdict(str, {name: quote(value) for name, value in given.items() if value})
            values["noun"] = found.groupdict().get("noun", "")
            return words.format_map(values).strip()
    return f"send your form to {quote(path)}"
