"""Launches: their pins, roll calls and boards."""
