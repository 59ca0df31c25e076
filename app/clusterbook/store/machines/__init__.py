"""Finds where a host is used, and replaces it."""
