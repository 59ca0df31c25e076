"""The parts of the OpenAPI description that FastAPI cannot see in a route's signature."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from clusterbook.api_types.common import Problem
from clusterbook.definition.names import NAME
from clusterbook.launch_ids import LAUNCH_ID
from clusterbook.server.paths import API
from clusterbook.server.problems import MEDIA_TYPE
from clusterbook.wire.formats import MEDIA_TYPES

Responses = dict[int | str, dict[str, Any]]

_MEANINGS = {
    401: "No token, or one that is unknown, expired or revoked.",
    403: "The token's role or scope does not allow it.",
    404: "There is no such thing.",
    409: "It contradicts what is stored.",
    412: "If-Match does not name the newest version.",
    413: "The body is larger than 16 MiB.",
    422: "Bad input. `findings` has every fault.",
    428: "The record exists, so If-Match is needed.",
    503: "The database is not answering. See Retry-After.",
    507: "The database's disk is full.",
}
_PATH_PATTERNS = {"name": NAME, "label": NAME, "id": LAUNCH_ID}

FILE_BODY = {
    "requestBody": {
        "description": (
            "The bare file, up to 16 MiB, with no wrapper. It is read as JSON, or as protobuf if the "
            "Content-Type says so. `from` names any other form, such as a TFJob, a host list or a manifest."
        ),
        "content": {
            "application/json": {"schema": {}, "example": {"worker": ["node1:2222", "node2:2222"]}},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}
ANY_FORM: dict[str, Any] = {media_type.partition(";")[0]: {} for media_type in MEDIA_TYPES.values()}
DELIVERY: Responses = {
    200: {
        "description": "The content, in the form asked for.",
        "content": ANY_FORM,
        "headers": {
            name: {"description": meaning, "schema": {"type": "string"}}
            for name, meaning in {
                "ETag": "For If-None-Match, and for If-Match in a later save.",
                "Clusterbook-Version": "The version's number.",
                "Clusterbook-Sha256": "Of this body, uncompressed.",
                "Clusterbook-Definition-Sha256": "Of the version's canonical bytes.",
                "Clusterbook-Ref-Version": "What the ref names now, if the launch is pinned to another.",
            }.items()
        },
    },
    304: {"description": "If-None-Match still holds."},
}
_VERSION_OR_MESSAGE = {
    "anyOf": [{"$ref": "#/components/schemas/VersionDetail"}, {"type": "object", "title": "With as=json"}]
}
RECORD_DELIVERY: Responses = DELIVERY | {
    200: DELIVERY[200] | {"content": ANY_FORM | {"application/json": {"schema": _VERSION_OR_MESSAGE}}}
}


def problems(*statuses: int) -> Responses:
    return {status: {"description": _MEANINGS[status], "model": Problem} for status in statuses}


def body_of(model: type[BaseModel]) -> dict[str, Any]:
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": model.model_json_schema()}},
        }
    }


def complete(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        is_new = app.openapi_schema is None
        document = generate()
        if is_new:
            document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            for path, operations in document["paths"].items():
                for operation in operations.values():
                    _complete_operation(path, operation)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _complete_operation(path: str, operation: dict[str, Any]) -> None:
    responses = operation["responses"]
    if "401" in responses:
        operation["security"] = [{"token": []}]
    for status, response in responses.items():
        if int(status) >= 400:
            response["content"] = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for parameter in operation.get("parameters", []) if path.startswith(API) else []:
        if parameter["in"] == "path" and parameter["name"] in _PATH_PATTERNS:
            parameter["schema"]["pattern"] = f"^{_PATH_PATTERNS[parameter['name']]}$"
