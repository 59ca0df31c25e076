"""A TF_CONFIG or ClusterSpec within other text. Nothing is run.

Python that parses is read from its syntax tree (python_*.py). Any other text is searched for a pair of braces
with a cluster's keys (braces.py), whose quoting is then taken off (quoting.py).
"""

from clusterbook.definition.importers.embedded.search import may_hold_one, take_only_one

__all__ = ["may_hold_one", "take_only_one"]
