"""Everything that is kept, and the only SQL. Each function checks its caller and is one transaction."""
