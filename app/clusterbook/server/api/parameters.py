"""Query parameters and small bodies. An unknown name is refused: `dryrun=true` must not save."""

import re
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Query, Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from clusterbook.api_types.common import LATEST
from clusterbook.api_types.forms import InputForm
from clusterbook.findings import bad_parameter
from clusterbook.server.headers import PROTOBUF_TYPES
from clusterbook.server.problems import invalid_request
from clusterbook.store.names import LARGEST_NUMBER, MAX_TEXT
from clusterbook.store.paging import DEFAULT_LIMIT, MAX_LIMIT, Window
from clusterbook.text import did_you_mean, listing, quote

MAX_WAIT = 600


def _digits_only(given: Any) -> Any:
    """Pydantic alone would read "1_0" as task 10."""
    if isinstance(given, str) and not re.fullmatch("-?[0-9]+", given):
        raise ValueError("write a whole number in plain digits")
    return given


Position = Annotated[int, BeforeValidator(_digits_only)]
Ref = Annotated[str, Field(description="A version number, a label, or `latest`.")]
Number = Annotated[int, Field(ge=0, le=LARGEST_NUMBER), BeforeValidator(_digits_only)]
Note = Annotated[str, Field(description=f"Why, for the history. At most {MAX_TEXT:,} characters.")]
Model = TypeVar("Model", bound=BaseModel)


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given if isinstance(given, dict) else ():
            if name not in known:
                hint = did_you_mean(name, known) or f" It takes: {listing(known)}."
                raise bad_parameter(f"This request has no parameter {quote(name)}.{hint}")
        return given


NoParameters = Annotated[Parameters, Query()]


class PageQuery(Parameters):
    limit: int = Field(
        DEFAULT_LIMIT, ge=1, description=f"A page has at most {MAX_LIMIT:,} items, whatever this is."
    )
    cursor: str = Field("", description="The `next` of the page before.")

    @property
    def window(self) -> Window:
        return Window(self.limit, self.cursor)


Paged = Annotated[PageQuery, Query()]


class ReadQuery(Parameters):
    ref: Ref = LATEST
    launch: str | None = Field(
        None, description="For clusters: the id that one run's tasks share. It pins a version."
    )
    wait: Annotated[float, AfterValidator(partial(min, MAX_WAIT))] = Field(
        0,
        ge=0,
        allow_inf_nan=False,
        description="With If-None-Match: hold until the answer differs, for this many seconds, "
        f"{MAX_WAIT} at most.",
    )


class InputQuery(Parameters):
    source: InputForm | None = Field(
        None,
        alias="from",
        description="The body's format. Left out: protobuf for that Content-Type, else JSON.",
    )

    def form(self, request: Request) -> InputForm:
        content_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        return self.source or ("protobuf" if content_type in PROTOBUF_TYPES else "json")


async def refuse_repeats(request: Request) -> None:
    names = [name for name, _ in request.query_params.multi_items()]
    if len(names) > len(request.query_params):
        raise bad_parameter(
            f"One of the parameters {listing(list(request.query_params))} is given twice. Keep one."
        )


async def json_body(request: Request, model: type[Model]) -> Model:
    """Whatever the Content-Type, so that `curl -d` works."""
    body = await request.body()
    if len(body) > MAX_TEXT:
        raise bad_parameter(
            f"The body has {len(body):,} bytes, and the limit for this request is {MAX_TEXT:,}."
        )
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
