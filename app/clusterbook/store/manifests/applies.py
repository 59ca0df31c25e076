"""Applies a set of manifests, in one transaction: all of them, or none."""

from collections.abc import Iterable

from sqlmodel import Session

from clusterbook.api_types.applies import Applied, AppliedManifest
from clusterbook.api_types.common import Finding, Role
from clusterbook.definition.diff import summarise
from clusterbook.definition.manifest_set import read_set
from clusterbook.errors import Conflict, Forbidden, Invalid
from clusterbook.store.callers.access import Caller
from clusterbook.store.database import Database
from clusterbook.store.definitions.planning import plan_then_write
from clusterbook.store.manifests.apply_plan import ApplyPlan, Step
from clusterbook.store.names import Key, check_text
from clusterbook.text import plural, printable


def apply(
    database: Database,
    caller: Caller,
    files: Iterable[tuple[str, bytes]],
    *,
    message: str = "",
    force: bool = False,
    dry_run: bool = False,
) -> Applied:
    """`files` are names with their contents. A record that needs no change needs only a reader's scope."""
    caller.require("reader" if dry_run else "editor")
    check_text("message", message)
    found = read_set(files)
    keys = {Key(manifest.kind, manifest.name) for _, manifest in found.manifests}
    for file, manifest in found.manifests:
        _require(caller, "reader", Key(manifest.kind, manifest.name), file)

    def make_plan(session: Session) -> ApplyPlan:
        plan = ApplyPlan(caller, message, force, dry_run)
        plan.add_all(session, found.manifests)
        _refuse_errors(found.unreadable + plan.errors)
        if not dry_run:
            for step in plan.steps:
                if step.save.has_writes:
                    _require(caller, "editor", step.save.key, step.file)
            if not force:
                _refuse_undoing([finding for step in plan.steps for finding in step.undoes])
        return plan

    items = [_item(step) for step in plan_then_write(database, keys, make_plan).steps]
    differs = any(item["state"] != "unchanged" or item["label_moves"] for item in items)
    return {"items": items, "differs": differs}


def _require(caller: Caller, role: Role, key: Key, file: str) -> None:
    try:
        caller.require(role, key)
    except Forbidden as refusal:
        raise Forbidden(f"{printable(file)} describes the {key}. {refusal} Nothing was saved.") from None


def _refuse_errors(findings: list[Finding]) -> None:
    if errors := [finding for finding in findings if finding["severity"] == "error"]:
        count = plural(len(errors), "error")
        raise Invalid(f"Nothing was saved: the files have {count}. {errors[0]['message']}", findings)


def _refuse_undoing(undoes: list[Finding]) -> None:
    if undoes:
        more = f" ({len(undoes) - 1:,} more)" if len(undoes) > 1 else ""
        raise Conflict(
            f"Nothing was saved. {undoes[0]['message']}{more} Bring the file up to date, or force it.", undoes
        )


def _item(step: Step) -> AppliedManifest:
    key, saved = step.save.key, step.save.saved
    item = AppliedManifest(
        kind=key.kind,
        name=key.name,
        file=step.file,
        state="unchanged",
        version=saved.version.number,
        summary=summarise(saved.changes),
        changes=[],
        label_moves=saved.label_moves,
        findings=saved.findings,
        undoes=step.undoes,
    )
    if saved.created:  # Its changes would only repeat the file.
        item["state"] = "created"
    elif saved.is_new_version:
        item["state"], item["changes"] = "changed", saved.changes
    return item
