"""One static page that shows a run."""

from zerops_label.report.site import write_report

__all__ = ["write_report"]
