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
