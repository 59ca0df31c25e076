"""The roll call: who has joined each attempt of a launch, and what has become of them.

All of it is in the database, so any replica can answer any member. Writers of one launch take turns on that
launch's row, and never need the lock that saves share. docs/launches.md has the rules in words.
"""
