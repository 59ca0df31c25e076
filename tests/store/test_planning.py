"""What others do between a plan and its write."""

import pytest

from clusterbook.errors import Conflict
from clusterbook.store.definitions import labels, protections
from clusterbook.store.manifests import applies
from tests.support.history import ADMIN, RESNET


def apply(database, worker):
    text = f"kind: Cluster\nname: resnet\njobs: {{worker: {worker}}}\nlabels: [prod]\n"
    return applies.apply(database, ADMIN, [("resnet.yaml", text.encode())])["items"][0]


def before_the_next_write(database, monkeypatch, interfere):
    def write():
        monkeypatch.undo()
        interfere()
        return database.write()

    monkeypatch.setattr(database, "write", write)


def test_a_label_that_has_just_been_protected_is_requested(database, monkeypatch):
    apply(database, "a")
    before_the_next_write(database, monkeypatch, lambda: protections.protect(database, ADMIN, "prod"))
    assert [move["state"] for move in apply(database, "b")["label_moves"]] == ["requested"]


def test_a_label_that_has_just_been_put_back_stays(database, monkeypatch):
    apply(database, "a")
    apply(database, "b")
    before_the_next_write(
        database, monkeypatch, lambda: labels.set_label(database, ADMIN, RESNET, "prod", "1")
    )
    with pytest.raises(Conflict, match="moved the label"):
        apply(database, "c")
