"""What a cluster means: importers, rules, differences and merges. Pure."""
