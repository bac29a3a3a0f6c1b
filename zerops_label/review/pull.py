"""Annotations back into a run: each is kept as it came, and then each shape's are applied."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

from zerops_label.cores import in_threads
from zerops_label.editing.editor import Editor
from zerops_label.editing.edits import Edits
from zerops_label.errors import ShapeError
from zerops_label.review.annotations import Annotation
from zerops_label.review.consensus import Consensus
from zerops_label.review.shown import as_shown
from zerops_label.review.ticket import Ticket, read_tickets, surface_digest
from zerops_label.runs import RunFolder, ShapeEntry
from zerops_label.runs.manifest import fingerprint
from zerops_label.runs.progress import OnProgress, reporting


class Outcome(Enum):
    """Each value follows a count of shapes."""

    ACCEPTED = "accepted with no edit"
    CORRECTED = "corrected"
    REJECTED = "rejected, and so left out of exports"
    PULLED_BEFORE = "pulled before"
    WAITING = "waiting for a reviewer"
    SKIPPED = "skipped, and so still unreviewed"
    DRAFT = "with a draft, which counts once it is submitted"
    COMBINED = "with several annotations, whose edits are combined"
    DISPUTED = "on which annotations disagree. The later one stands: update the other to change that"
    SET_ASIDE = "with an annotation of other parts than the latest one saw. It is kept, and not applied"
    OUTDATED = "whose input has changed since the push. The annotation is kept, and not applied: push again"
    IN_VAIN = "with a mark that met no surface or won no triangle. The other edits are applied"
    BLANK = "with an annotation that has none of the outlines. It counts as deleting none: keep at least one"
    UNKNOWN = "not in this run"


@dataclass
class Pull:
    run: RunFolder
    editor: Editor
    on_progress: OnProgress | None = None
    shapes: dict[Outcome, list[str]] = field(default_factory=lambda: defaultdict(list))
    failures: list[tuple[str, str]] = field(default_factory=list)
    is_live: bool = False  # the tasks are as the server has them now, not from an export of any age
    _submitted: dict[ShapeEntry, None] = field(default_factory=dict)

    def keep(self, tasks: Iterable[dict[str, Any]]) -> None:
        entries = {entry.id: entry for entry in self.run.shapes()}
        for position, task in enumerate(tasks, 1):
            id = f"task {task.get('id', position)}"
            try:
                tickets = read_tickets(task.get("data"))
                id = str(tickets[-1].shape) if tickets else id
                if tickets and id in entries:
                    self._keep_task(entries[id], task, tickets)
                else:
                    self.shapes[Outcome.UNKNOWN].append(id)
            except ShapeError as error:
                self.failures.append((id, str(error)))

    def apply(self) -> None:
        entries = list(self._submitted)
        settled = in_threads(self._settle, entries)
        for entry, outcomes in zip(reporting(entries, self.on_progress), settled, strict=True):
            try:
                for outcome in outcomes.result():
                    self.shapes[outcome].append(entry.id)
            except ShapeError as error:
                self.failures.append((entry.id, str(error)))

    def _keep_task(self, entry: ShapeEntry, task: dict[str, Any], tickets: list[Ticket]) -> None:
        if not isinstance(given := task.get("annotations") or [], list):
            raise ShapeError("its `annotations` are not a list.")
        annotations = [
            Annotation.submitted(each, position, tickets, task) for position, each in enumerate(given)
        ]
        for annotation in annotations:
            self.run.reviews.keep_annotation(entry.id, annotation.as_json())
        has_draft = task.get("draft_exists") or task.get("drafts")
        if has_draft:
            self.shapes[Outcome.DRAFT].append(entry.id)
        if not all(annotation.skipped for annotation in annotations):
            self._submitted[entry] = None
            if self.is_live:
                self._withdraw_deleted(entry, annotations)
        elif not has_draft:
            self.shapes[Outcome.SKIPPED if annotations else Outcome.WAITING].append(entry.id)

    def _withdraw_deleted(self, entry: ShapeEntry, present: list[Annotation]) -> None:
        """One that was deleted in favour of another stays in the run, and no longer counts."""
        for each in self._kept(entry):
            if each.task == present[0].task and each.id not in {other.id for other in present}:
                self.run.reviews.keep_annotation(entry.id, replace(each, skipped=True).as_json())

    def _kept(self, entry: ShapeEntry) -> list[Annotation]:
        return [Annotation.from_json(each) for each in self.run.reviews.annotations(entry.id)]

    def _settle(self, entry: ShapeEntry) -> list[Outcome]:
        if not self.run.stored(entry).segmentation:
            return [Outcome.OUTDATED]
        machine = self.run.load_machine_segmentation(entry)
        surface = surface_digest(machine)
        if not (
            consensus := Consensus.of([each for each in self._kept(entry) if each.ticket.surface == surface])
        ):
            return [Outcome.OUTDATED]
        edits, disputed = consensus.edits()
        in_vain = False
        source = fingerprint([each.as_json() for each in consensus.counted])
        if self.run.reviews.last_source(entry) == source:
            outcome = Outcome.PULLED_BEFORE
        elif edits.rejected:
            self.run.reviews.add(entry, None, source)
            outcome = Outcome.REJECTED
        else:
            shown = as_shown(self.run, entry, machine, consensus.counted[-1].ticket)
            edited = self.editor.apply(shown, edits)
            self.run.reviews.add(entry, edited.shape, source)
            in_vain, disputed = edited.in_vain, disputed or edited.disputed
            outcome = Outcome.ACCEPTED if edits == Edits() else Outcome.CORRECTED
        remarks = {
            Outcome.DISPUTED: disputed,
            Outcome.COMBINED: len(consensus.counted) > 1 and not disputed,
            Outcome.SET_ASIDE: bool(consensus.set_aside),
            Outcome.IN_VAIN: in_vain,
            Outcome.BLANK: not all(each.from_prediction for each in consensus.counted),
        }
        return [outcome, *(remark for remark, applies in remarks.items() if applies)]
