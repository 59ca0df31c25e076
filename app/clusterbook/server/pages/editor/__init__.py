"""The editor, for clusters and profiles, new and old. The form holds all of its state."""
