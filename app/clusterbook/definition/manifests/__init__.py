"""Manifests: YAML that describes a whole cluster or profile, for keeping in git. See docs/manifests.md."""

from clusterbook.definition.manifests.reader import Manifest, holds_manifest, read_manifests
from clusterbook.definition.manifests.writer import write_manifest

__all__ = ["Manifest", "holds_manifest", "read_manifests", "write_manifest"]
