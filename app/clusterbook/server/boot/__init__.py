"""What a starting task asks for: its caches, its waiting, and the record of who has asked."""
