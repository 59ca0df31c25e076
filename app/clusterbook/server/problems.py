"""Errors as RFC 9457 problem details."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from starlette.responses import JSONResponse

from clusterbook.api_types.common import Problem
from clusterbook.errors import ClusterbookError, Invalid, Unauthorized, Unavailable
from clusterbook.findings import Report
from clusterbook.text import printable, quote

MEDIA_TYPE = "application/problem+json"


def problem(error: ClusterbookError) -> JSONResponse:
    body = Problem(
        type="about:blank", title=HTTPStatus(error.status).phrase, status=error.status, detail=str(error)
    )
    if isinstance(error, Invalid) or error.findings:
        body["findings"] = error.findings
    return JSONResponse(body, error.status, headers_for(error), MEDIA_TYPE)


def headers_for(error: ClusterbookError) -> dict[str, str]:
    if isinstance(error, Unauthorized):
        return {"WWW-Authenticate": "Bearer"}
    return {"Retry-After": "2"} if isinstance(error, Unavailable) else {}


def invalid_request(faults: Sequence[Any]) -> Invalid:
    """Pydantic's account of a bad parameter or body, as findings."""
    report = Report()
    for fault in faults:
        name = printable(str(fault["loc"][-1])[:100]) if fault["loc"] else "body"
        given = "" if fault["type"] in ("missing", "json_invalid") else f" (it is {quote(fault['input'])})"
        report.error("bad_parameter", "", f"{name}: {printable(fault['msg'])}{given}.")
    return Invalid(" ".join(finding["message"] for finding in report.findings[:5]), report.findings)
