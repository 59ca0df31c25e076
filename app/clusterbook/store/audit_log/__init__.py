"""The audit log: writing it, searching it, and checking the other tables against it."""
