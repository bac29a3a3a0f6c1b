"""The train command."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from zerops_label.cli.options import Address
from zerops_label.cli.printing import command_line, duration, say, warn
from zerops_label.cli.progress import showing_lines
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.wording import counted, listed

if TYPE_CHECKING:
    from zerops_label.sgpn.training.events import Event
    from zerops_label.sgpn.training.plan import TrainingPlan

_DAMAGE_SHOWN = 20


@stopping_promptly()
def train(
    export: Annotated[
        str, Argument(metavar="EXPORT", help="A `partnet` export, or PartNet's own HDF5 files.")
    ],
    out: Annotated[
        str, Option(metavar="MODEL", help="The model's folder, new or to go on with: a path or s3://.")
    ],
    epochs: Annotated[
        int | None, Option(min=1, metavar="N", help="Passes over the shapes.", show_default="by their number")
    ] = None,
    category: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this one. It can be repeated.", show_default="all"),
    ] = None,
    level: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="PartNet's level of detail.",
            show_default="the run's own, else the coarsest",
        ),
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="pointnet2 or pointnet.", show_default="pointnet2")
    ] = None,
    any_heading: Annotated[
        bool | None, Option("--any-heading", help="For shapes that do not all face the same way.")
    ] = None,
    batch: Annotated[
        int | None,
        Option(min=1, max=4096, metavar="N", help="Shapes a step, over all workers.", show_default="4 to 64"),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**32 - 1, metavar="N", help="Of all that is random.", show_default="0")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="cpu, cuda or cuda:N.", show_default="cuda, else cpu")
    ] = None,
    workers: Annotated[
        int, Option(min=1, metavar="N", help="Processes of Ray Train, each with a GPU if any.")
    ] = 1,
    address: Address = None,
) -> None:
    """Train SGPN on exported labels. The same command again goes on from where it stopped."""
    from zerops_label.actors.cluster import submitted_to
    from zerops_label.sgpn.stored import read_model
    from zerops_label.sgpn.training.plan import plan_training

    start = time.monotonic()
    given = {
        "categories": category or None,
        "level": level,
        "epochs": epochs,
        "batch": batch,
        "backbone": backbone and backbone.lower().replace("++", "2"),
        "any_heading": any_heading,
        "seed": seed,
    }
    plan = plan_training(export, out, given, workers, device)
    data = plan.data
    for note in data.notes + [f"Left out: {cause}" for cause in data.damaged]:
        warn(note)
    damaged = set(data.damaged)
    if plan.is_done:
        say("Nothing to do. More --epochs would train it further.")
    else:
        warn(
            f"Training on {counted(len(data.train))} of {listed(list(data.part_names))}, with "
            f"{len(data.val):,} to validate: {counted(plan.schedule.epochs, 'epoch')} of "
            f"{counted(plan.schedule.steps_an_epoch, 'step')}.",
            style=None,
        )
        if plan.state.step:
            warn(f"Resuming from the checkpoint, after {counted(plan.state.step, 'step')}.", style=None)
        damaged |= _train_and_show(plan, workers, address or submitted_to())
        say(f"Trained in {duration(time.monotonic() - start)}.")
    _summarise(read_model(out).training, out)
    if damaged:
        say(f"Left out {counted(len(damaged), 'file or row')} that could not be read.", style="red")
    say(f"Next: {command_line('run', 'SHAPES', '--out', 'RUN', '--model', out)}")
    raise typer.Exit(1 if damaged else 0)


def _train_and_show(plan: "TrainingPlan", workers: int, address: str | None) -> set[str]:
    """Returns what could not be read."""
    from zerops_label.sgpn.training.events import Damaged, Stepped

    schedule, damaged = plan.schedule, set[str]()
    first: list[tuple[int, float]] = []  # a step and its time, so that start-up is not in the rate

    def tell(event: "Event") -> None:
        if isinstance(event, Stepped):
            first[:] = first or [(event.step, time.monotonic())]
            line = f"step {event.step:,}/{schedule.steps:,}, loss {event.loss:.3f}"
            if (steps := event.step - first[0][0]) > 0:
                each = (time.monotonic() - first[0][1]) / steps
                line += f", {duration((schedule.steps - event.step) * each)} left"
            show(event.step, schedule.steps, line)
        elif isinstance(event, Damaged):
            if event.cause not in damaged and len(damaged) < _DAMAGE_SHOWN:
                warn(f"Left out: {event.cause}")
            damaged.add(event.cause)
        else:
            loss = sum(event.losses.values())
            warn(
                f"Epoch {event.number}/{schedule.epochs}: loss {loss:.3f}; {_in_words(event.scores)}",
                style=None,
            )

    try:
        with showing_lines() as show:
            if workers > 1 or address:
                from zerops_label.actors.training import train_on_workers

                train_on_workers(plan, workers, address, tell)
            else:
                from zerops_label.cores import calm_idle_threads

                calm_idle_threads()
                from zerops_label.sgpn.training.trainer import Trainer

                Trainer(plan, tell).run()
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit
        warn("Stopped. The same command goes on from the last checkpoint.")
        raise KeyboardInterrupt from None
    return damaged


def _summarise(training: dict, out: str) -> None:
    from zerops_label.sgpn.training.checkpoint import CURVES
    from zerops_label.storage import inside

    kind = "validation shape" if training["shapes"]["val"] else "training shape"
    scored = counted(training["shapes"]["scored"], kind)
    say(f"Against the labels of {scored}: {_in_words(training['scores'])}.")
    if skipped := training["skipped_steps"]:
        warn(f"Passed over {counted(skipped, 'step')} whose gradient was not finite.")
    say(f"Curves: {inside(out, CURVES)}")


def _in_words(scores: dict[str, float | None]) -> str:
    from zerops_label.evaluation.scores import METRICS

    return ", ".join(
        f"{METRICS[key]} {'-' if score is None else f'{score:.1f}'}" for key, score in scores.items()
    )
