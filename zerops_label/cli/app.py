"""The commands put together, and the exit status."""

import gc
import signal
import sys
from typing import Annotated

import typer

from zerops_label.cli import exporting, generating, labelling, reading, reviewing, status, training
from zerops_label.cli.printing import warn
from zerops_label.cores import collect_garbage_seldom
from zerops_label.errors import UsageError

app = typer.Typer(
    help="Turn a folder of unlabelled 3D objects into a part-labelled training set.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    labelling.demo,
    labelling.run,
    labelling.rename,
    status.status,
    reading.report,
    exporting.export,
    training.train,
    generating.generate,
):
    app.command()(command)
app.command("eval")(reading.evaluate)
app.add_typer(reviewing.app, name="review")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("zerops-label", version("zerops-label"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_garbage_seldom()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # nohup ignores SIGHUP, and that stands
            signal.signal(number, signal.default_int_handler)  # stop as tidily as on Ctrl-C
    try:
        app(prog_name="zerops-label")
    except (UsageError, OSError) as error:
        warn(f"Error: {error}", style="red")
        sys.exit(2)
    finally:
        gc.freeze()  # or leaving would search all of PyTorch's objects for garbage, several times
