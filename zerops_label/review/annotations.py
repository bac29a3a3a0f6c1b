"""A Label Studio annotation as plain edits: whatever differs from what its task showed."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from zerops_label.editing.edits import Addition, Click, Edits, Outline, Redrawing, Region
from zerops_label.errors import ShapeError
from zerops_label.inputs.parts import clean_part_names, fold, tidy
from zerops_label.review.form import no_name_label
from zerops_label.review.layout import Layout
from zerops_label.review.ticket import Ticket

MOST_REGIONS = 2_000
_UNMOVED = 0.02  # percent of the sheet, a quarter of a pixel
_SIGNS_OF_DAMAGE = (KeyError, TypeError, ValueError, AttributeError, IndexError)


@dataclass(frozen=True)
class Annotation:
    """What the run folder keeps of one version of an annotation."""

    ticket: Ticket
    task: str  # its number and time, which no other server's task has
    id: str
    created: float  # seconds since 1970, or 0
    updated: float
    author: str  # the user's number on the server
    skipped: bool  # or withdrawn
    from_prediction: bool
    result: list[dict[str, Any]]

    @classmethod
    def submitted(
        cls, given: Any, position: int, tickets: list[Ticket], task: dict[str, Any]
    ) -> "Annotation":
        """From the server or its export. Raises ShapeError."""
        try:
            given = dict(given)
            result, author = list(given["result"] or ()), given.get("completed_by")
            ticket = next((each for each in reversed(tickets) if each.has_any(result)), None)
            return cls(
                ticket=ticket or tickets[-1],
                task=f"{task.get('id')}/{_moment(task.get('created_at'))}",
                id=str(given.get("id", position)),
                created=_moment(given.get("created_at")),
                updated=_moment(given.get("updated_at") or given.get("created_at")),
                author=str(author.get("id") if isinstance(author, dict) else author),
                skipped=bool(given.get("was_cancelled")),
                from_prediction=bool(ticket or given.get("parent_prediction")),
                result=result,
            )
        except _SIGNS_OF_DAMAGE as error:
            raise ShapeError(f"an annotation is not as Label Studio writes them ({error!r}).") from error

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Annotation":
        return cls(**{**stored, "ticket": Ticket(**stored["ticket"])})

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def edits(self) -> Edits:
        """Raises ShapeError."""
        try:
            return self._edits()
        except _SIGNS_OF_DAMAGE as error:
            cause = repr(error) if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ShapeError(f"annotation {self.id} cannot be read: {cause}.") from error

    def _edits(self) -> Edits:
        if len(self.result) > MOST_REGIONS:
            raise ValueError(f"it has {len(self.result):,} regions, and the limit is {MOST_REGIONS:,}")
        ticket, layout = self.ticket, Layout(tuple(self.ticket.views))
        sent = {ticket.region_id(part): part for part, corners in enumerate(ticket.outlines) if corners}
        renamed, redrawn, added, rejected = {}, {}, {}, False
        regions: dict[str, Region] = {}
        author = f"{self.id}/{self.created}"
        for position, item in enumerate(self.result):
            if item["type"] == "choices":
                rejected |= "reject" in map(fold, item["value"]["choices"])
            elif item["type"] != "relation":
                id, name, places = item.get("id", position), self._name(item), _places(item)
                if id in sent and id not in regions and len(places) > 2:
                    regions[id] = part = sent[id]
                    if name != [*ticket.names, None][ticket.part_name[part]]:
                        renamed[part] = name
                    if _is_reshaped(before := ticket.outlines[part], places):
                        view = layout.view_at(before)
                        redrawn[part] = Redrawing(
                            *(Outline(view, layout.to_view(view, each)) for each in (before, places))
                        )
                else:
                    key = f"{author}/{position}"
                    regions.setdefault(id, key)
                    corners = layout.to_view(view := layout.view_at(places), places)
                    mark = Outline(view, corners) if len(corners) > 2 else Click(view, corners[0])
                    added[key] = Addition(name, mark, author)
        links = [(item["from_id"], item["to_id"]) for item in self.result if item["type"] == "relation"]
        return Edits(
            renamed=renamed,
            # An annotation that began blank never had the parts to delete.
            deleted=frozenset(
                part for id, part in sent.items() if self.from_prediction and id not in regions
            ),
            redrawn=redrawn,
            added=added,
            merged=tuple((regions[a], regions[b]) for a, b in links if a in regions and b in regions),
            rejected=rejected,
        )

    def _name(self, item: dict[str, Any]) -> str | None:
        """In the ticket's spelling. A project's config can add names of its own."""
        labels = clean_part_names(item["value"].get(item["type"]) or ())
        if not labels or fold(labels[0]) == no_name_label(self.ticket.names):
            return None
        return next((name for name in self.ticket.names if fold(tidy(name)) == fold(labels[0])), labels[0])


def _places(item: dict[str, Any]) -> np.ndarray:
    """[K, 2] in percent."""
    value = item["value"]
    if item["type"] in ("polygonlabels", "polygon"):
        places = np.array(value["points"], float).reshape(-1, 2)
    elif item["type"] in ("keypointlabels", "keypoint"):
        places = np.array([[value["x"], value["y"]]], float)
    else:
        raise ValueError(f"it has a region of type {item['type']}, and only polygons and key points count")
    if not (len(places) and (np.abs(places - 50) < 500).all()):
        raise ValueError("a region lies nowhere on the picture")
    return places


def _is_reshaped(before: list[list[float]], after: np.ndarray) -> bool:
    """A whole outline slides when the mouse moves during a click, and that is no edit."""
    return len(before) != len(after) or bool(np.ptp(after - before, axis=0).max() > _UNMOVED)


def _moment(given: str | datetime | None) -> float:
    moment = datetime.fromisoformat(given) if isinstance(given, str) else given
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0
