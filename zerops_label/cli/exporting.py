"""The export command."""

from typing import Annotated

import typer
from typer import Option

from zerops_label.cli.options import RunPath
from zerops_label.cli.printing import say, say_failures, warn
from zerops_label.cli.progress import showing_progress
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.exporters.options import DEFAULT_SPLIT, PARTNET_POINTS, ExportOptions
from zerops_label.wording import counted


@stopping_promptly()
def export(
    run: RunPath,
    format: Annotated[str, Option(metavar="NAME", help="partnet, partnete, npz, ply or glb.")],
    out: Annotated[
        str, Option(metavar="DIR", help="A new or empty folder or an earlier export, also on S3.")
    ],
    split: Annotated[
        str,
        Option(
            metavar="A/B/C|DIR",
            help="The shares of train, val and test, or a folder with train.txt, val.txt and test.txt.",
        ),
    ] = DEFAULT_SPLIT,
    points: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Points a shape.",
            show_default=f"{PARTNET_POINTS} for partnet, all for partnete",
        ),
    ] = None,
    reviewed_only: Annotated[bool, Option("--reviewed-only", help="Only shapes that were reviewed.")] = False,
    min_confidence: Annotated[
        float, Option(metavar="X", help="Leave out model-labelled shapes below this, from 0 to 1.")
    ] = 0,
    categories: Annotated[
        list[str] | None,
        Option("--categories", "--category", metavar="A,B", help="Only these.", show_default="all"),
    ] = None,
) -> None:
    """Write the labelled shapes as a training set, or as a file each, with a data card."""
    from zerops_label.exporters import export_run
    from zerops_label.inputs import parse_parts
    from zerops_label.runs import RunFolder

    folder = RunFolder.open(run)
    # A category's own name may hold a comma.
    known = {entry.category for entry in folder.shapes()}
    wanted = [
        name for given in categories or () for name in ([given] if given in known else parse_parts(given))
    ]
    options = ExportOptions(
        split=split,
        points=points,
        reviewed_only=reviewed_only,
        min_confidence=min_confidence,
        categories=tuple(wanted),
    )
    with showing_progress() as show:
        summary = export_run(folder, format.lower(), out, options, show)
    splits = ", ".join(f"{count:,} {name}" for name, count in summary.splits.items())
    say(f"Wrote {counted(summary.written)} to {out}: {splits}.")
    for reason, count in summary.left_out.items():
        warn(f"Left out {counted(count)}: {reason}.")
    for note in summary.notes:
        warn(note)
    say(f"Data card: {summary.card}")
    if summary.failures:
        say(f"Could not write {counted(len(summary.failures))}:")
        say_failures(summary.failures, ", which the data card's JSON lists")
        raise typer.Exit(1)
