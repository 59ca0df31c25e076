"""What an audit entry can record, and who may see it."""

from typing import Literal, get_args

# What happens to a cluster or a profile. Whoever may read the record may see these.
RecordAction = Literal[
    "save",
    "rollback",
    "label",
    "unlabel",
    "archive",
    "restore",
    "launch_delete",
    "launch_fail",
    "request_open",
    "request_approve",
    "request_reject",
    "request_withdraw",
]
# An action that is not listed above is seen by admins alone.
Action = Literal[
    RecordAction,
    "token_create",
    "token_revoke",
    "token_replace",
    "person_update",
    "person_shut_out",
    "person_let_in",
    "protect",
    "unprotect",
    "webhook_create",
    "webhook_delete",
]
# What an entry's `record` is the name of.
Subject = Literal["clusters", "profiles", "tokens", "people", "protections", "webhooks"]

RECORD_ACTIONS: tuple[RecordAction, ...] = get_args(RecordAction)
ACTIONS: tuple[Action, ...] = get_args(Action)
SUBJECTS: tuple[Subject, ...] = get_args(Subject)

# Each may use the fields of the entry and of its detail. `record` is "cluster resnet", and `name` "resnet".
SENTENCES: dict[str, str] = {
    "save": "{actor} saved version {version} of {record}",
    "rollback": "{actor} rolled {record} back, as version {version}",
    "label": "{actor} moved {label} to version {version} of {record}",
    "unlabel": "{actor} removed {label} from {record}",
    "archive": "{actor} archived {record}",
    "restore": "{actor} restored {record} from the archive",
    "launch_delete": "{actor} deleted the launch {launch} of {record}",
    "launch_fail": "The launch {launch} of {record} failed",
    "request_open": "{actor} asks to move {label} to version {version} of {record} (request {request})",
    "request_approve": "{actor} approved request {request} by {asked_by}, for {label} of {record}",
    "request_reject": "{actor} rejected request {request} by {asked_by}, for {label} of {record}",
    "request_withdraw": "{actor} withdrew request {request}, for {label} of {record}",
    "token_create": "{actor} created the token {name}",
    "token_revoke": "{actor} revoked the token {name}",
    "token_replace": "The token {name} was given a new secret",
    "person_update": "{name} signed in for the first time, or with a new address or role",
    "person_shut_out": "{actor} shut {name} out",
    "person_let_in": "{actor} let {name} in again",
    "protect": "{actor} protected the label {name}",
    "unprotect": "{actor} ended the protection of the label {name}",
    "webhook_create": "{actor} created webhook {name}",
    "webhook_delete": "{actor} removed webhook {name}",
}
