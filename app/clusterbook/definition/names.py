"""What a record or a label may be called, and what jobs usually are."""

import re

from clusterbook.api_types.common import LATEST
from clusterbook.findings import bad_parameter
from clusterbook.text import quote

NAME = "[a-z0-9][a-z0-9._-]{0,62}"
ROLES = ("chief", "master", "worker", "ps", "evaluator")


def check_name(noun: str, name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise bad_parameter(
            f"{quote(name)} cannot name a {noun}. Use up to 63 lower-case letters, digits, dots, "
            "hyphens and underscores, starting with a letter or digit."
        )


def check_label(label: str) -> None:
    check_name("label", label)
    if label == LATEST or label.isdigit():
        raise bad_parameter(
            f'{quote(label)} cannot name a label: a ref reads numbers and "latest" as versions.'
        )
