"""Signing in with a company account."""

import logging
import re
from urllib.parse import quote, unquote

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from clusterbook import text
from clusterbook.errors import ClusterbookError, NotFound, Unauthorized
from clusterbook.server import headers
from clusterbook.server.access import COOKIE, needs
from clusterbook.server.dependencies import Db
from clusterbook.server.oidc import roles
from clusterbook.server.oidc.settings import CALLBACK, OidcSettings, oidc_settings
from clusterbook.server.pages.shared.rendering import HEADERS, redirect, render
from clusterbook.server.pages.sign_in import Next, local_path, set_cookie, sign_in_page
from clusterbook.store.callers import people, sign_ins

# The browser holds an attempt in a cookie that is named by its state, so several tabs can sign in at once.
_ATTEMPT_COOKIE = "clusterbook_oidc_"
_ATTEMPT = re.compile(r"(?P<nonce>\w+)\.(?P<code_verifier>\w+)\.(?P<target>.*)")
_ATTEMPT_SECONDS = 15 * 60
_LONGEST_TARGET = 2000  # Browsers drop a cookie of over 4 KiB.

log = logging.getLogger(__name__)
router = APIRouter()


@router.get("/login/oidc")
@needs("anyone")
async def begin_company_sign_in(request: Request, target: Next = "/") -> Response:
    settings = _settings()
    from clusterbook.server.oidc import provider  # Authlib is slow to import, and most servers never use it.

    try:
        url, attempt = await provider.begin(settings)
    except ClusterbookError as error:
        return sign_in_page(request, target, error)
    quoted = quote(local_path(target), safe="")
    value = f"{attempt.nonce}.{attempt.code_verifier}.{quoted if len(quoted) <= _LONGEST_TARGET else ''}"
    response = RedirectResponse(url, 303, HEADERS)
    _set_attempt_cookie(request, response, attempt.state, value, _ATTEMPT_SECONDS)
    return response


@router.get(CALLBACK)
@needs("anyone")
async def finish_company_sign_in(request: Request, database: Db, state: str = "", code: str = "") -> Response:
    settings = _settings()
    from clusterbook.server.oidc import provider

    refusal = request.query_params.get("error")
    held = _ATTEMPT.fullmatch(request.cookies.get(_ATTEMPT_COOKIE + state, ""))
    if held is None or not state.isalnum():
        # Some providers leave the state out of a denial. Other words from a stranger's link are not shown.
        reason = _refused(refusal) if refusal == "access_denied" else _not_begun_here()
        return sign_in_page(request, "/", reason)
    target = local_path(unquote(held["target"]))
    try:
        if refusal:
            raise _refused(refusal)
        attempt = provider.Attempt(state, held["nonce"], held["code_verifier"])
        secret = await _admit(request, database, await provider.finish(settings, attempt, code))
    except ClusterbookError as error:
        response = sign_in_page(request, target, error)
    else:
        response = redirect(request, target)
        set_cookie(request, response, COOKIE, secret, sign_ins.PERSON_SECONDS, public_url=settings.public_url)
    _set_attempt_cookie(request, response, state, "", 0)
    return response


@router.get("/login/done")
@needs("reader")
def signed_in_page(request: Request) -> Response:
    """Where a sign-in ends that was opened in a second tab, because the first one holds a form."""
    return render(request, "signed_in.html")


async def _admit(request: Request, database: Db, account: people.Account) -> str:
    """The secret for their cookie, if their groups give them a role."""
    rights = roles.rights(_settings().grants, account.groups)
    if rights.role is None:
        log.warning(
            "%s has no role, with the groups: %s", text.quote(account.subject), text.listing(account.groups)
        )
    address = headers.client_address(request.scope)
    return await run_in_threadpool(people.sign_in, database, account, rights, address)


def _refused(code: str) -> Unauthorized:
    return Unauthorized(f"Your company's sign-in service answered {text.quote(code)}.")


def _not_begun_here() -> Unauthorized:
    return Unauthorized("That sign-in was not begun in this browser, or it took too long. Try again.")


def _set_attempt_cookie(request: Request, response: Response, state: str, value: str, seconds: int) -> None:
    set_cookie(
        request, response, _ATTEMPT_COOKIE + state, value, seconds, "/login/oidc", _settings().public_url
    )


def _settings() -> OidcSettings:
    settings = oidc_settings()
    if settings is None:
        raise NotFound("Sign-in through OpenID Connect is not set up here.")
    return settings
