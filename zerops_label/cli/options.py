"""The arguments and options that several kinds of command take."""

from typing import Annotated

from typer import Argument, Option

SCALE = "Many shapes, many machines"  # a panel of the help

# Text, since a Path would lose a slash of s3://.
RunPath = Annotated[str, Argument(metavar="RUN", help="The run folder: a path or s3://BUCKET/FOLDER.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda or cuda:N.", show_default="every GPU, else cpu")
]
Address = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.", rich_help_panel=SCALE)
]
