"""Every error that Clusterbook raises on purpose. The API, the pages and the CLI each render them once.

ClusterbookError
├── Invalid         the input cannot be used; `findings` says why
├── TooLarge        the input is past the size limit
├── Unauthorized    no token, or one that is unknown, expired or revoked
├── Forbidden       the token's role or scope does not allow it
│   └── NeedsReview the label is protected (a client sees this as Forbidden)
├── NotFound
├── Conflict        it contradicts what is stored, such as a launch's pin
├── BaseRequired    a save over a record did not say which version it builds on
├── Stale           the record changed after that version
└── Unavailable     the server or its database is out of reach; trying again may work
    └── StorageFull
"""

from collections.abc import Sequence

from clusterbook.api_types.common import Finding


class ClusterbookError(Exception):
    status = 500

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


class Invalid(ClusterbookError):
    status = 422


class TooLarge(ClusterbookError):
    status = 413


class Unauthorized(ClusterbookError):
    status = 401


class Forbidden(ClusterbookError):
    status = 403


class NeedsReview(Forbidden):
    pass


class NotFound(ClusterbookError):
    status = 404


class Conflict(ClusterbookError):
    status = 409


class BaseRequired(ClusterbookError):
    status = 428


class Stale(ClusterbookError):
    status = 412


class Unavailable(ClusterbookError):
    status = 503


class StorageFull(Unavailable):
    status = 507
