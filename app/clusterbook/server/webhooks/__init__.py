"""Sends audit entries to the URLs that admins have set.

`receiver` and `targets` are imported only where they are used, so a server with no webhook never loads httpx.
"""
