"""What a format must do, and what the training sets and the file-a-shape formats each share."""

from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from zerops_label.errors import ShapeError
from zerops_label.exporters.folder import ExportFolder
from zerops_label.exporters.names import Spelling, folder_name
from zerops_label.exporters.options import ExportOptions
from zerops_label.exporters.selection import ExportShape, Selection
from zerops_label.runs import RunFolder

Prepared = TypeVar("Prepared")
Json = dict[str, Any]


class Writer(Generic[Prepared]):
    is_training_set: ClassVar[bool] = False  # then it samples points, and needs at least one class

    def __init__(
        self, run: RunFolder, selection: Selection, options: ExportOptions, folder: ExportFolder
    ) -> None:
        self.run, self.selection, self.options, self.folder = run, selection, options, folder

    def prepare(self, shape: ExportShape) -> Prepared:
        """The slow work, which runs on several threads. Raises ShapeError."""
        raise NotImplementedError

    def add(self, shape: ExportShape, prepared: Prepared) -> Json:
        """Write the shapes in the selection's order, and say where each went."""
        raise NotImplementedError

    def finish(self) -> None:
        """Write what needs every shape."""

    def close(self) -> None:
        """Let go of open files, whether or not the export was finished."""

    def about(self, category: str) -> Json:
        """What the data card should add on a category."""
        return {}


class TrainingSetWriter(Writer[Prepared]):
    """A format with a folder for each category."""

    is_training_set = True

    @cached_property
    def category_folders(self) -> dict[str, str]:
        return Spelling(folder_name).table(sorted(self.selection.part_names))

    def about(self, category: str) -> Json:
        return {"folder": self.category_folders[category]}


class FileWriter(Writer[str]):
    """`<id>.<format>`."""

    def prepare(self, shape: ExportShape) -> str:
        name, origin = f"{shape.entry.id}.{self.folder.format}", str(self.run.labels_key(shape.entry))
        try:
            content = self.encode(shape)
        except ShapeError:
            if (earlier := self.folder.earlier(name, origin)) is None:
                raise
            content = earlier
            shape.remarks.append("has its file from the earlier export, as its input is gone or changed")
        self.folder.write(name, content, origin)
        return name

    def add(self, shape: ExportShape, prepared: str) -> Json:
        return {"file": prepared}

    def encode(self, shape: ExportShape) -> bytes:
        raise NotImplementedError
