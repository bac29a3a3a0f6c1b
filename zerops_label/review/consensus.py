"""One set of edits from all the annotations that a shape has had."""

from collections.abc import Sequence
from dataclasses import dataclass

from zerops_label.editing.edits import Edits
from zerops_label.review.annotations import Annotation


@dataclass(frozen=True)
class Consensus:
    counted: list[Annotation]  # oldest first, all of the same parts
    set_aside: list[Annotation]  # of other parts, and newer than a counted one

    @classmethod
    def of(cls, annotations: Sequence[Annotation]) -> "Consensus | None":
        """`annotations` are of one surface, in the order of pulling. None if none of them is submitted."""
        in_order = sorted(annotations, key=lambda each: each.updated)
        newest = {(each.id, each.created, each.ticket.round): each for each in in_order}
        if not (standing := [each for each in newest.values() if not each.skipped]):
            return None
        standing.sort(key=lambda each: (each.ticket.round, each.updated))
        last = standing[-1].ticket
        same = (last.round, last.packed_parts)
        counted = [each for each in standing if (each.ticket.round, each.ticket.packed_parts) == same]
        others = [each for each in standing if each not in counted]
        # A second look was shown what the first had led to, unless the first was changed afterwards.
        return cls(
            counted,
            [
                each
                for each in others
                if each.ticket.round == last.round or each.updated > counted[0].created > 0
            ],
        )

    def edits(self) -> tuple[Edits, bool]:
        """Everybody's edits, with the later one where two clash, and whether any do."""
        joined, clash = self.counted[0].edits(), False
        for later in (annotation.edits() for annotation in self.counted[1:]):
            clash |= _clash(joined, later)
            joined = Edits(
                renamed={part: name for part, name in joined.renamed.items() if part not in later.deleted}
                | later.renamed,
                deleted=joined.deleted.difference(later.renamed, later.redrawn) | later.deleted,
                redrawn=joined.redrawn | later.redrawn,
                added=joined.added | later.added,
                merged=joined.merged + later.merged,
                rejected=later.rejected,
            )
        return joined, clash


def _clash(first: Edits, second: Edits) -> bool:
    return (
        first.rejected != second.rejected
        or any(second.renamed.get(part, name) != name for part, name in first.renamed.items())
        or any(second.redrawn.get(part, border) != border for part, border in first.redrawn.items())
        or any(a.deleted & {*b.renamed, *b.redrawn} for a, b in ((first, second), (second, first)))
    )
