"""Makes the stored records match a set of manifests."""
