"""Works out what applying each manifest comes to, and writes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlmodel import Session, col, delete, insert, select

from clusterbook.api_types.common import LATEST, Finding
from clusterbook.definition.manifests import Manifest
from clusterbook.errors import Invalid
from clusterbook.findings import Report, in_file
from clusterbook.store.callers.access import Caller
from clusterbook.store.definitions import new_versions, proposals
from clusterbook.store.definitions.batches import batches, belongs_to_any
from clusterbook.store.definitions.new_versions import NewVersion
from clusterbook.store.definitions.newest import Newest, newest_of_each
from clusterbook.store.definitions.proposals import Profile
from clusterbook.store.manifests import other_means
from clusterbook.store.names import Key
from clusterbook.store.tables.applies import LastApply
from clusterbook.store.tables.reviews import LabelRequest
from clusterbook.wire.schema import new


@dataclass(frozen=True)
class Step:
    """What is to be done for one manifest."""

    file: str
    save: NewVersion
    undoes: list[Finding]
    # What the next apply is to compare with. None if that stays as it is.
    to_remember: LastApply | None


@dataclass
class ApplyPlan:
    caller: Caller
    message: str
    force: bool
    dry_run: bool
    steps: list[Step] = field(default_factory=list)
    # The findings of the manifests that cannot be saved, and so have no step.
    errors: list[Finding] = field(default_factory=list)
    # By NAME or NAME@REF. A profile in this set is here as it will be, and not as it is stored.
    profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def has_writes(self) -> bool:
        return not self.dry_run and any(step.save.has_writes or step.to_remember for step in self.steps)

    def add_all(self, session: Session, manifests: Sequence[tuple[str, Manifest]]) -> None:
        """Each manifest comes with its file's name. Profiles must come first."""
        for batch in batches(manifests):
            keys = [Key(manifest.kind, manifest.name) for _, manifest in batch]
            stored = newest_of_each(session, keys)
            rows = session.exec(select(LastApply).where(belongs_to_any(LastApply, stored)))
            last_applies = {(row.kind, row.name): row for row in rows}
            for key, (file, manifest) in zip(keys, batch, strict=True):
                try:
                    self._add(
                        session, file, manifest, stored.get(key), last_applies.get((key.kind, key.name))
                    )
                except Invalid as error:
                    self.errors += in_file(error.findings, file)
                    if key.kind == "profiles":  # Its clusters are still checked, with this in its place.
                        self.profiles[key.name] = Profile(key.name, 0, new("RPCOptions"))

    def _add(
        self, session: Session, file: str, manifest: Manifest, newest: Newest | None, last: LastApply | None
    ) -> None:
        key, imported = Key(manifest.kind, manifest.name), manifest.imported
        profile = self.profiles.get(imported.profile or "")
        if profile is None:
            imported, profile = proposals.with_profile(session, imported, imported.profile)
        if profile and imported.profile:
            self.profiles[imported.profile] = profile
        proposal = proposals.from_input(key, newest, imported, profile=profile)
        save = new_versions.plan(
            self.caller, key, newest, proposal, message=self.message, dry_run=self.dry_run
        )
        save.add_labels(session, newest, imported.labels, ask_again=self.force)
        if key.kind == "profiles":
            self._offer_profile(save)

        undone = other_means.undone(session, key, newest, last, save.saved) if newest else []
        report = Report()
        report.locate(lambda _: manifest.line, file)
        for change in undone:
            report.error("would_undo", "", f"This undoes a change to the {key}: {change}.")
        may_write = not self.dry_run and self.caller.may("editor", key)
        to_remember = _to_remember(session, save, newest, last) if may_write else None
        self.steps.append(Step(file, save, report.findings, to_remember))

    def _offer_profile(self, save: NewVersion) -> None:
        """Under every ref that will name this version, for the clusters that follow."""
        name, saved = save.key.name, save.saved
        moved = [move["label"] for move in saved.label_moves if move["state"] == "moved"]
        refs = [LATEST, str(saved.version.number), *moved]
        for spelling in [name, *(f"{name}@{ref}" for ref in refs)]:
            self.profiles[spelling] = Profile(name, saved.version.number, saved.message)

    def write(self, session: Session) -> None:
        new_versions.write_all(session, self.caller, [step.save for step in self.steps])
        for batch in batches(self.steps):
            rows = {}
            for step in batch:
                if row := step.to_remember:
                    row.requests = sorted({*row.requests, *_open_requests(step.save)})
                    rows[step.save.key] = row.model_dump()
            if rows:
                session.connection().execute(delete(LastApply).where(belongs_to_any(LastApply, rows)))
                session.connection().execute(insert(LastApply), list(rows.values()))


def _to_remember(
    session: Session, save: NewVersion, newest: Newest | None, last: LastApply | None
) -> LastApply | None:
    """The record as this apply leaves it. That is news even when the file only catches up with the server."""
    key, saved = save.key, save.saved
    labels = dict(newest.labels) if newest and not newest.archived else {}
    labels |= {move["label"]: move["version"] for move in saved.label_moves if move["state"] == "moved"}
    requests = set(_open_requests(save))
    if last and last.requests:
        still_open = select(col(LabelRequest.id)).where(
            col(LabelRequest.id).in_(last.requests), LabelRequest.state == "open"
        )
        requests.update(session.exec(still_open))
    number, request_ids = saved.version.number, sorted(requests)
    if (
        last
        and not save.has_writes
        and (last.version, last.labels, last.requests) == (number, labels, request_ids)
    ):
        return None
    return LastApply(kind=key.kind, name=key.name, version=number, labels=labels, requests=request_ids)


def _open_requests(save: NewVersion) -> list[int]:
    """By number. A request that this save opens has a number only once it is written."""
    moves = save.saved.label_moves
    return [move["request"] for move in moves if move["state"] == "requested" and move["request"]]
