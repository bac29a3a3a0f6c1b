"""The run folder. This is the only code that knows its files."""

from zerops_label.runs.folder import Failure, RunFolder, Status
from zerops_label.runs.manifest import ShapeEntry
from zerops_label.runs.records import Cost

__all__ = ["Cost", "Failure", "RunFolder", "ShapeEntry", "Status"]
