"""Names, refs and free text, checked before they reach the database."""

import re
from dataclasses import dataclass

from clusterbook.api_types.common import Kind, noun_of
from clusterbook.definition.names import check_name
from clusterbook.findings import bad_parameter
from clusterbook.launch_ids import LAUNCH_ID
from clusterbook.text import quote

MAX_TEXT = 4096
LARGEST_NUMBER = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Key:
    """Names a record."""

    kind: Kind
    name: str

    def __post_init__(self) -> None:
        check_name(self.noun, self.name)

    @property
    def noun(self) -> str:
        return noun_of(self.kind)

    def __str__(self) -> str:
        return f'{self.noun} "{self.name}"'


def check_launch_id(launch: str) -> None:
    if not re.fullmatch(LAUNCH_ID, launch):
        raise bad_parameter(
            f"{quote(launch)} cannot be a launch id. Use 1 to 200 letters, digits and . _ : @ + = , ~ -, "
            "starting with a letter or digit."
        )


def check_text(what: str, text: str) -> None:
    if len(text) > MAX_TEXT:
        raise bad_parameter(f"The {what} has {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    if unstorable := re.search("[\0\ud800-\udfff]", text):
        raise bad_parameter(f"The {what} has the character {quote(unstorable[0])}, which text cannot hold.")


def ref_number(ref: str) -> int | None:
    """The version number that a ref spells, if it is one."""
    check_name("version or label", ref)
    return int(ref) if ref.isdigit() else None
