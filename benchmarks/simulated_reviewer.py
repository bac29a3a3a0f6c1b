"""A reviewer who knows the true labels, and can act only through a task's annotation JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import ndimage

from zerops_label.editing.apply import apply_edits
from zerops_label.editing.editor import Editor
from zerops_label.editing.scene import Scene
from zerops_label.labels import LabelledShape
from zerops_label.models.hardware import choose_hardware
from zerops_label.review.annotations import Annotation
from zerops_label.review.form import click_region, polygon_region
from zerops_label.review.layout import Layout
from zerops_label.review.ticket import read_tickets
from zerops_label.views.polygons import innermost, trace

CORNERS = 20  # the most that an outline may have
TRIED = 5  # of the likeliest marks, before each edit
LEAST_GAIN = 0.1  # in mIoU, for an edit to be worth making
Result = list[dict[str, Any]]
Manner = Literal["best edit", "renames and clicks", "never sees the result"]


@dataclass(frozen=True)
class Wish:
    """Some superpoints should have a name, and these edits might see to it."""

    members: np.ndarray
    name: int
    results: list[Result]
    is_rename: bool = False


class Reviewer:
    def __init__(
        self,
        task: dict[str, Any],
        shape: LabelledShape,
        semantic: np.ndarray,
        instance: np.ndarray,
        editor: Editor,
    ) -> None:
        """`semantic` and `instance` are the true labels of the input's points."""
        segmentation = shape.segmentation
        self._shape, self._sent = shape, task["predictions"][0]["result"]
        self._tickets = read_tickets(task["data"])
        self._labels = [each["value"] for each in task["data"]["names"]]  # the last is for no name
        self._layout = Layout(tuple(self._tickets[0].views))
        self._lifter = editor.lifter(segmentation)
        self._maps = Scene(segmentation, choose_hardware("cpu")).draw(list(self._layout.views))[1].numpy()

        def tally(labels: np.ndarray, kinds: int) -> np.ndarray:
            """[S, kinds + 1], with -1 last."""
            table = np.zeros((len(segmentation.superpoint_part), kinds + 1))
            np.add.at(table, (segmentation.input_superpoint, labels), 1)
            return table

        self._counts = tally(semantic, len(shape.part_names))
        self._true_name = np.append(np.arange(len(shape.part_names)), -1)[self._counts.argmax(axis=1)]
        owner = tally(instance, instance.max() + 1).argmax(axis=1)
        self._instances = [
            (members, int(np.bincount(self._true_name[members] + 1).argmax()) - 1)
            for each in range(instance.max() + 1)
            if (members := owner == each).any()
        ]

    def review(self, manner: Manner, edits: int) -> list[Result]:
        """The annotation after 0, 1, 2, ... edits, until none helps."""
        results, names = [self._sent], self._names(self._sent)
        while len(results) <= edits:
            wishes = list(self._wishes(results[-1], names, manner))
            hopes = [np.where(wish.members, wish.name, names) for wish in wishes]
            order = np.argsort([-self.score(hope) for hope in hopes], kind="stable")
            if manner == "never sees the result":
                options = [(wishes[at].results[0], hopes[at]) for at in order[:1]]
            else:
                renames, marks = (
                    [at for at in order if wishes[at].is_rename is each] for each in (True, False)
                )
                tried = [result for at in renames[:TRIED] + marks[:TRIED] for result in wishes[at].results]
                options = [(result, self._names(result)) for result in tried]
            best = max(options, key=lambda option: self.score(option[1]), default=None)
            if not best or self.score(best[1]) < self.score(names) + LEAST_GAIN:
                break
            results.append(best[0])
            names = best[1]
        return results

    def labelled(self, result: Result) -> LabelledShape:
        edits = Annotation.submitted({"result": result}, 0, self._tickets, {}).edits()
        return apply_edits(self._shape, edits, lambda: self._lifter).shape

    def score(self, names: np.ndarray) -> float:
        """The shape's mIoU, for the name of each superpoint."""
        true, given = self._counts[:, :-1], names[:, None] == np.arange(self._counts.shape[1] - 1)
        common, size = (true * given).sum(axis=0), true.sum(axis=0)
        return (
            100 * (common / (size + self._counts.sum(axis=1) @ given - common).clip(min=1))[size > 0].mean()
        )

    def _names(self, result: Result) -> np.ndarray:
        shape = self.labelled(result)
        return shape.naming.part_name[shape.segmentation.superpoint_part]

    def _wishes(self, result: Result, names: np.ndarray, manner: Manner) -> Iterator[Wish]:
        part_of = self._shape.segmentation.superpoint_part
        marked = {str(region["value"]) for region in result}
        for part in range(part_of.max() + 1):
            # Only what still has the part's name follows a new one.
            for at, region in enumerate(result):
                if region.get("id") == self._tickets[0].region_id(part):
                    now = self._labels.index(region["value"]["polygonlabels"][0])
                    members = (part_of == part) & (names % len(self._labels) == now)
                    for name in {-1, *self._true_name[members]}:
                        renamed = region | polygon_region(region["value"]["points"], self._labels[name])
                        yield Wish(
                            members, name, [[*result[:at], renamed, *result[at + 1 :]]], is_rename=True
                        )
        graph = self._lifter.graph
        piece = graph.pieces(((self._true_name < 0) & (names >= 0))[None])[0]
        wrongly_named = np.argsort(-np.bincount(piece, graph.area * (self._true_name < 0) * (names >= 0)))[
            :TRIED
        ]
        for members, name in [*self._instances, *((piece == each, -1) for each in wrongly_named)]:
            marks = [each for each in self._marks(members, name, manner) if str(each["value"]) not in marked]
            if marks and (names[members] != name).any():
                yield Wish(members, name, [[*result, mark] for mark in marks])

    def _marks(self, members: np.ndarray, name: int, manner: Manner) -> Iterator[dict[str, Any]]:
        """An outline and a click in each of the two views that show the most of these superpoints."""
        masks = np.append(members, False)[self._maps]
        for cell in np.argsort(-masks.sum(axis=(1, 2)))[:2]:
            if (mask := masks[cell]).any():
                view, label = self._layout.views[cell], self._labels[name]
                if manner != "renames and clicks":
                    whole = mask | ndimage.binary_closing(mask, iterations=3)  # drawn across thin gaps
                    yield polygon_region(self._layout.to_sheet(view, trace(whole, CORNERS)), label)
                yield click_region(self._layout.to_sheet(view, [innermost(mask)])[0], label)
