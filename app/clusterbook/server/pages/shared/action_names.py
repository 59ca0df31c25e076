"""Says in words what a form does, so that nobody carries out a held one without knowing."""

import re
from collections import defaultdict
from urllib.parse import unquote

from clusterbook.server.pages.shared.posts import Fields
from clusterbook.text import quote

_RECORD = "/(?P<noun>cluster|profile)s/(?P<record>[^/]+)"
_BARE = ("noun", "number")  # Every other value is shown in quotes.
# The form's path, a field or field=value that it must have, and the words. The first row that fits is used.
_ACTIONS = (
    ("/new/(?P<noun>cluster|profile)s", "action=save", "save the new {noun} {name}"),
    ("/new/(?P<noun>cluster|profile)s", "", "take you back to the new {noun} {name}"),
    (f"{_RECORD}/edit", "action=save", "save your edit of the {noun} {record}"),
    (f"{_RECORD}/edit", "", "take you back to your edit of the {noun} {record}"),
    (f"{_RECORD}/copy", "", "copy the {noun} {record} to {name}"),
    (f"{_RECORD}/archive", "", "archive the {noun} {record}"),
    (f"{_RECORD}/restore", "", "restore the {noun} {record}"),
    (f"{_RECORD}/rollback", "", "roll back the {noun} {record} to version {ref}"),
    (f"{_RECORD}/history", "remove", "remove the label {remove} from the {noun} {record}"),
    (f"{_RECORD}/history", "", "set the label {label} of the {noun} {record} to {ref}"),
    (f"{_RECORD}/requests/new", "override", "override the protection, and set {label} of {record} to {ref}"),
    (f"{_RECORD}/requests/new", "", "ask to set the label {label} of {record} to {ref}"),
    (f"{_RECORD}/requests/(?P<number>[0-9]+)", "decision=approve", "approve request {number} of {record}"),
    (f"{_RECORD}/requests/(?P<number>[0-9]+)", "decision=reject", "reject request {number} of {record}"),
    (f"{_RECORD}/requests/(?P<number>[0-9]+)", "", "withdraw request {number} of {record}"),
    (f"{_RECORD}/launches/(?P<launch>[^/]+)/delete", "", "delete the launch {launch} of {record}"),
    ("/profiles/(?P<record>[^/]+)", "cluster", "update the cluster {cluster} to the profile {record}"),
    ("/profiles/(?P<record>[^/]+)", "", "update the clusters that use the profile {record}"),
    ("/hosts/(?P<host>[^/]+)/replace", "", "replace the host {host} with {new}"),
    ("/protections", "remove", "end the protection {remove}"),
    ("/protections", "", "protect the label {label}"),
    ("/webhooks/(?P<number>[0-9]+)/delete", "", "remove webhook {number}"),
    ("/webhooks/(?P<number>[0-9]+)/test", "", "send a test to webhook {number}"),
    ("/webhooks", "", "create a webhook"),
    ("/convert", "", "convert your file"),
    ("/tokens", "revoke", "revoke the token {revoke}"),
    ("/tokens", "", "create the token {name}"),
    ("/people", "shut_out", "shut out {name}"),
    ("/people", "", "let {name} in again"),
)


def action_name(target: str, fields: Fields) -> str:
    """A phrase such as: archive the cluster "resnet"."""
    path = unquote(target.partition("?")[0])
    for pattern, condition, words in _ACTIONS:
        if (found := re.fullmatch(pattern, path)) and _meets(fields, condition):
            given = fields | found.groupdict()
            shown = {name: value if name in _BARE else quote(value) for name, value in given.items() if value}
            return words.format_map(defaultdict(str, shown)).strip()
    return f"send your form to {quote(path)}"


def _meets(fields: Fields, condition: str) -> bool:
    name, _, value = condition.partition("=")
    if value:
        return fields.get(name) == value
    return not name or name in fields
