"""Sends audit entries to the URLs that admins have set."""
