"""What a cluster means: importers, rules, manifests and differences. Pure."""
