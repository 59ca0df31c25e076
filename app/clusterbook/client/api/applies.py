"""Applying manifests."""

from collections.abc import Mapping
from typing import cast

from clusterbook.api_types.applies import Applied
from clusterbook.client.api.requests import Requests


class ApplyMethods(Requests):
    def apply(
        self, files: Mapping[str, str], *, message: str = "", force: bool = False, dry_run: bool = False
    ) -> Applied:
        """`files` has the text of each file of manifests, by the name that findings should give."""
        params = {"message": message, "force": force, "dry_run": dry_run}
        return cast(Applied, self.json("POST", ["apply"], params, json={"files": dict(files)}))
