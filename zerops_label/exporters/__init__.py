"""A run's labels as files for other tools, with one module for each format."""

from typing import TYPE_CHECKING, Any

from zerops_label.exporters.options import ExportOptions

if TYPE_CHECKING:
    from zerops_label.exporters.export import FORMATS, ExportSummary, export_run

__all__ = ["FORMATS", "ExportOptions", "ExportSummary", "export_run"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` can show the defaults without loading NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from zerops_label.exporters import export

    return getattr(export, name)
