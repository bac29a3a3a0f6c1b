"""A run's labels as files for other tools, with one module for each format."""

from zerops_label.exporters.export import FORMATS, ExportSummary, export_run

__all__ = ["FORMATS", "ExportSummary", "export_run"]
