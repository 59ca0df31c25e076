"""The format `hostlist`: a table if it has a heading that names a column of hosts, and else a list."""

from clusterbook.definition.importers.hostlist.reader import WORKBOOK_STARTS, read_hostlist

__all__ = ["WORKBOOK_STARTS", "read_hostlist"]
