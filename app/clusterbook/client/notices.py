"""Things that a person should know about a boot that went ahead. Logging sends them to standard error."""

import logging

from clusterbook.text import printable


def notice(text: str) -> None:
    logging.getLogger("clusterbook").warning("clusterbook: %s", printable(text))
