"""Works out what applying each manifest comes to, and writes it."""

from dataclasses import dataclass, field

from sqlalchemy import bindparam
from sqlmodel import Session, col, delete, insert, select

from clusterbook.api_types.common import Finding
from clusterbook.definition.manifests import Manifest
from clusterbook.findings import Report
from clusterbook.store import new_versions, other_means, proposals, versions
from clusterbook.store.access import Caller
from clusterbook.store.names import LATEST, Key
from clusterbook.store.new_versions import NewVersion
from clusterbook.store.proposals import Newest, Profile
from clusterbook.store.tables.applies import LastApply
from clusterbook.store.tables.reviews import LabelRequest
from clusterbook.wire.schema import new

_FORGET = delete(LastApply).where(
    col(LastApply.kind) == bindparam("kind"), col(LastApply.name) == bindparam("name")
)


@dataclass(frozen=True)
class Step:
    """What is to be done for one manifest."""

    file: str
    save: NewVersion
    undoes: list[Finding]
    # What to remember for the next apply. None if that stays as it is.
    mark: LastApply | None


@dataclass
class ApplyPlan:
    caller: Caller
    message: str
    force: bool
    dry_run: bool
    steps: list[Step] = field(default_factory=list)
    # By NAME or NAME@REF. A profile in this set is here as it will be, and not as it is stored.
    profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def has_writes(self) -> bool:
        return not self.dry_run and any(step.save.has_writes or step.mark for step in self.steps)

    def add(self, session: Session, file: str, manifest: Manifest) -> None:
        key, imported = Key(manifest.kind, manifest.name), manifest.imported
        profile = self.profiles.get(imported.profile or "")
        if profile is None:
            imported, profile = proposals.with_profile(session, imported, imported.profile)
        if profile and imported.profile:
            self.profiles[imported.profile] = profile
        newest = Newest.of(session, key)
        proposal = proposals.from_input(key, newest, imported, profile=profile)
        save = new_versions.plan(
            session, self.caller, key, newest, proposal, message=self.message, dry_run=self.dry_run
        )
        save.add_labels(session, imported.labels, ask_again=self.force)
        if key.kind == "profiles":
            self._offer_profile(save)

        last = session.get(LastApply, (key.kind, key.name)) if newest else None
        undone = other_means.undone(session, key, newest, last, save.saved) if newest else []
        report = Report()
        report.locate(lambda _: manifest.line, file)
        for change in undone:
            report.error("would_undo", "", f"This undoes a change to the {key}: {change}.")
        mark = _mark(session, save, last) if self.caller.may("editor", key) else None
        self.steps.append(Step(file, save, report.findings, mark))

    def stand_in_for(self, profile_name: str) -> None:
        """For a profile with errors, so that its clusters are checked and not told that it is missing."""
        self.profiles[profile_name] = Profile(profile_name, 0, new("RPCOptions"))

    def _offer_profile(self, save: NewVersion) -> None:
        name, saved = save.key.name, save.saved
        moved = [move["label"] for move in saved.label_moves if move["state"] == "moved"]
        refs = [LATEST, str(saved.version.number), *moved]
        for spelling in [name, *(f"{name}@{ref}" for ref in refs)]:
            self.profiles[spelling] = Profile(name, saved.version.number, saved.message)

    def write(self, session: Session) -> None:
        new_versions.write_all(session, [step.save for step in self.steps])
        marks = []
        for step in self.steps:
            if step.mark:
                step.mark.requests = sorted({*step.mark.requests, *_waiting(step.save)})
                marks.append(step.mark.model_dump())
        if marks:
            session.connection().execute(_FORGET, marks)
            session.connection().execute(insert(LastApply), marks)


def _mark(session: Session, save: NewVersion, last: LastApply | None) -> LastApply | None:
    """The record as this apply leaves it. It moves on even when the file only catches up with the server."""
    key, saved = save.key, save.saved
    labels = {} if saved.created else versions.labels_of(session, key)
    labels |= {move["label"]: move["version"] for move in saved.label_moves if move["state"] == "moved"}
    requests: list[int] = []
    if last and last.requests:
        still_open = select(col(LabelRequest.id)).where(
            col(LabelRequest.id).in_(last.requests), LabelRequest.state == "open"
        )
        requests += session.exec(still_open)
    requests += _waiting(save)
    mark = LastApply(
        kind=key.kind,
        name=key.name,
        version=saved.version.number,
        labels=labels,
        requests=sorted(set(requests)),
    )
    is_same = last is not None and last.model_dump() == mark.model_dump()
    return None if is_same and not save.has_writes else mark


def _waiting(save: NewVersion) -> list[int]:
    """The numbers of its open requests. One that it opens has a number only once it is written."""
    moves = save.saved.label_moves
    return [move["request"] for move in moves if move["state"] == "requested" and move["request"]]
