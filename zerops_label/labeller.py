"""The Python API: files or arrays in, labelled shapes out."""

import os
from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from zerops_label.errors import ShapeError, UsageError
from zerops_label.inputs import clean_part_names
from zerops_label.labels import LabelledShape, Naming, Segmentation
from zerops_label.naming.learning.example import Example, KnownShape
from zerops_label.pipeline import Pipeline
from zerops_label.runs.example_sources import read_known_shapes
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.shapes.readers import read_shape, shape_from_arrays
from zerops_label.shapes.shape import Shape
from zerops_label.storage import Place


class Labeller(Pipeline):
    """Labels shapes one at a time. Each model loads once, when it is first needed."""

    def label(
        self,
        shape: str | os.PathLike[str] | Shape | ArrayLike,
        parts: str | Iterable[str] = (),
        *,
        category: str = DEFAULT_CATEGORY,
        colours: ArrayLike | None = None,
        faces: ArrayLike | None = None,
        examples: Sequence[Example] = (),
    ) -> LabelledShape:
        """Label a file, or [N, 3] points with optional `colours` [N, 3] and `faces` [F, 3].

        `examples` come from `learn`. They give the part names, if `parts` does not.
        """
        names = clean_part_names(parts)
        if names or examples:
            self._refuse_if_trained("`parts` and `examples` do")
        if not isinstance(shape, str | os.PathLike | Shape):
            segmentation = self.segment(shape_from_arrays(shape, colours, faces), category)
        elif colours is not None or faces is not None:
            raise UsageError("`colours` and `faces` go with an array of points, not with a file.")
        elif isinstance(shape, Shape):
            segmentation = self.segment(shape, category)
        else:
            segmentation = self._segment_file(shape, category)
        return self._labelled(segmentation, names, category, examples)

    def rename(
        self,
        labelled: LabelledShape,
        parts: str | Iterable[str] = (),
        *,
        category: str = DEFAULT_CATEGORY,
        examples: Sequence[Example] = (),
    ) -> LabelledShape:
        """The shape under other names or after other examples, with no segmenting."""
        self._refuse_if_trained("`rename` does")
        segmentation = labelled.first_cut or labelled.segmentation
        return self._labelled(segmentation, clean_part_names(parts), category, examples, labelled.naming)

    def learn(
        self, reviewed: str | os.PathLike[str] | LabelledShape, *, category: str | None = None
    ) -> list[Example]:
        """The examples of one category in a reviewed run or a labelled folder, or of one checked shape."""
        self._refuse_if_trained("`learn` does")
        if isinstance(reviewed, LabelledShape):
            return [self.study(KnownShape.of(reviewed, reviewed.first_cut))]
        return [self.study(known) for known in read_known_shapes(reviewed, category)]

    def _labelled(
        self,
        segmentation: Segmentation,
        names: Sequence[str],
        category: str,
        examples: Sequence[Example],
        previous: Naming | None = None,
    ) -> LabelledShape:
        if isinstance(examples, str | os.PathLike):
            raise UsageError("`examples` are what `Labeller.learn` gives for a folder, not the folder.")
        names = names or clean_part_names(name for example in examples for name in example.names)
        named = self.name_after(examples, segmentation, names, category=category, previous=previous)
        return LabelledShape.of(segmentation, *named)

    def _refuse_if_trained(self, what: str) -> None:
        if self._trained:
            raise UsageError(f"A trained model brings its own part names, so {what} not go with it.")

    def _segment_file(self, path: Place, category: str) -> Segmentation:
        shape = read_shape(path)
        try:
            return self.segment(shape, category)
        except ShapeError as error:
            raise ShapeError(f"{path}: {error}") from None
