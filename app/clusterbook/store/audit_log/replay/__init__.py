"""Works out from the audit log what the tables must hold, so that `verify` can compare the two.

Each module here covers one subject with two functions. `follow` brings a State up to date with the log's
next entry, and `stored` reads the same State from the tables.
"""

from typing import Any

# By what a thing is and its name, as in ("label", "resnet/prod"). The messages of `verify` use both.
State = dict[tuple[str, str], Any]
Entry = dict[str, Any]
