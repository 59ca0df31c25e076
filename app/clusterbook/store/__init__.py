"""Everything that is kept, and the only SQL.

A function that takes a Database checks its caller, and is one transaction.
One that takes a Session is part of a larger one.
"""
