"""Clusters and profiles: their versions, history and labels, and the review of a label's moves."""
