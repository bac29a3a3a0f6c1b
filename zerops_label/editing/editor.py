"""Holds what edits may need, and loads none of it until one does."""

import threading
from contextlib import ExitStack
from functools import cache, cached_property
from typing import TYPE_CHECKING

from zerops_label.editing.apply import Edited, apply_edits
from zerops_label.editing.edits import Edits
from zerops_label.labels import LabelledShape, Segmentation

if TYPE_CHECKING:
    from zerops_label.editing.lifting import Lifter
    from zerops_label.models.hardware import Hardware
    from zerops_label.models.masks import MaskModel


class Editor:
    """Threads may share one. Those that need the models take turns, since each uses every core."""

    def __init__(self, sam: str, device: str | None = None) -> None:
        self._sam_name, self._device, self._turn = sam, device, threading.Lock()

    def apply(self, shape: LabelledShape, edits: Edits) -> Edited:
        with ExitStack() as stack:

            @cache
            def lifter() -> "Lifter":
                stack.enter_context(self._turn)
                return self.lifter(shape.segmentation)

            return apply_edits(shape, edits, lifter)

    def lifter(self, segmentation: Segmentation) -> "Lifter":
        from zerops_label.editing.lifting import Lifter
        from zerops_label.editing.scene import Scene

        return Lifter(segmentation, Scene(segmentation, self._hardware), lambda: self._sam)

    @cached_property
    def _hardware(self) -> "Hardware":
        from zerops_label.models.hardware import choose_hardware

        return choose_hardware(self._device)

    @cached_property
    def _sam(self) -> "MaskModel":
        from zerops_label.editing.scene import VIEW_SIZE
        from zerops_label.models.sam import load_sam
        from zerops_label.timing import StageTimer

        return load_sam(self._sam_name, VIEW_SIZE, self._hardware, StageTimer())
