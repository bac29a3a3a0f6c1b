"""The commands that read a run: report and eval."""

from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from rich.text import Text
from typer import Option

from zerops_label.cli import printing
from zerops_label.cli.options import AsJson, RunPath
from zerops_label.cli.printing import command_line, say, say_failures, say_json, warn
from zerops_label.cli.progress import showing_progress
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.storage import inside
from zerops_label.wording import counted


@stopping_promptly()
def report(
    run: RunPath,
    out: Annotated[
        str | None, Option(metavar="DIR", help="Where to write it, also on S3.", show_default="RUN/report")
    ] = None,
) -> None:
    """Write a page that shows every shape's parts, and works offline."""
    from zerops_label.report import write_report
    from zerops_label.runs import RunFolder

    with showing_progress() as show:
        page = write_report(RunFolder.open(run), out or inside(run, "report"), show)
    say(f"Report: {page.absolute() if isinstance(page, Path) else page}")
    if not isinstance(page, Path):
        say(f"For one that opens on this machine: {command_line('report', run, '--out', 'report')}")


@stopping_promptly()
def evaluate(
    run: RunPath,
    truth: Annotated[str, Option(metavar="DIR", help="True labels: npz files, PartNetE or PartNet HDF5.")],
    level: Annotated[
        int | None,
        Option(metavar="N", min=1, help="PartNet's level.", show_default="an export's own, else the lowest"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a run against true labels: Average IoU, mIoU and mAP50, from 0 to 100."""
    from zerops_label.evaluation import evaluate_run
    from zerops_label.evaluation.scores import METRICS
    from zerops_label.runs import RunFolder

    with showing_progress() as show:
        scores = evaluate_run(RunFolder.open(run), truth, show, level=level)
    if as_json:
        say_json(scores.as_json())
        return
    figures = (Column(name, justify="right") for name in ("Shapes", *METRICS.values()))
    table = Table("Category", *figures, box=None, pad_edge=False)
    rows: list[tuple[str, Any]] = [*scores.categories.items(), ("Mean of categories", scores)]
    for name, row in rows:
        metrics = ("-" if (value := getattr(row, key)) is None else f"{value:.1f}" for key in METRICS)
        table.add_row(Text(name), f"{row.shapes:,}", *metrics, style="bold" if row is scores else None)
    printing.out.print(table)
    if recalls := [f"{each.size}: {each.recall:.1f} ({each.parts:,})" for each in scores.sizes if each.parts]:
        say("\n  ".join(["Recall of the true parts (and their number), by share of the shape", *recalls]))
    for note in scores.notes:
        warn(note)
    if scores.left_out:
        say(f"Left out {counted(len(scores.left_out))}:")
        say_failures([(each.id, each.reason) for each in scores.left_out], ", which --json lists")
