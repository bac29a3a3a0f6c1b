"""Carries a plan out, with progress and a summary."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from zerops_label.actors.pool import ActorOptions, run_on_actors
from zerops_label.cli.printing import duration, say, say_stages, warn
from zerops_label.cli.progress import showing_progress
from zerops_label.cli.status import say_why_failed
from zerops_label.errors import UsageError
from zerops_label.runs.activity import Presence
from zerops_label.runs.commit import committed
from zerops_label.runs.folder import RunFolder, combined_cost
from zerops_label.runs.job import Job, MakePipeline, Outcome, Work, make_pipeline
from zerops_label.runs.plan import Plan
from zerops_label.runs.records import Cost
from zerops_label.runs.worker import run_in_process
from zerops_label.storage import Place
from zerops_label.wording import counted, listed

_FEW = 8  # so few are named or learnt sooner than Ray and its actors start


@dataclass
class _Tally:
    done: int = 0
    failed: int = 0
    cost: Cost = field(default_factory=Cost)  # of all the done ones together
    warned: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        if outcome.cost:
            self.done, self.cost = self.done + 1, combined_cost([self.cost, outcome.cost])
        else:
            self.failed += 1
        if outcome.warnings:
            self.warned.append(outcome.id)


def carry_out(
    plan: Plan,
    place: Place,
    device: str | None,
    actors: ActorOptions,
    make_pipeline: MakePipeline = make_pipeline,
) -> bool:
    """Returns whether every shape that it was to take on is done."""
    start, tally = time.monotonic(), _Tally()
    for note in plan.notes:
        warn(note)

    def do(
        verb: str, thing: str, job: Job, works: Sequence[Work], *, is_light: bool
    ) -> Generator[Outcome, None, None]:
        warn(f"{verb} {counted(len(works), thing)}.", style=None)
        job, failed = replace(job, device=device, make_pipeline=make_pipeline), 0
        in_process = is_light and len(works) <= _FEW and not (actors.address or actors.timeout)
        outcomes = run_in_process(job, works) if in_process else run_on_actors(job, works, actors, warn)
        with closing(outcomes), showing_progress() as show:
            for finished, outcome in enumerate(outcomes, 1):
                for warning in outcome.warnings:
                    warn(f"{outcome.id}: {warning}")
                failed += outcome.cause is not None
                yield outcome
                show(finished, len(works), failed)

    def learn(job: Job) -> None:
        if plan.lessons:
            with closing(do("Learning", "example", job, plan.lessons, is_light=True)) as outcomes:
                if failed := [outcome for outcome in outcomes if outcome.cause]:
                    raise UsageError(f"The example {failed[0].id} could not be learnt: {failed[0].cause}")

    def label(job: Job, presence: Presence) -> None:
        if not plan.is_one_shard and any(other.is_live for other in presence.others.values()):
            warn("Another command is labelling this run too. That does no harm, but may double work.")
        if not plan.tasks:
            return
        only_naming = all(task.stored.segmentation for task in plan.tasks)
        verb = "Naming" if only_naming else "Labelling"
        # Actors keep a crash or a hang from stopping the other shapes, which a run of one does not have.
        is_alone = len(plan.manifest.shapes) == 1 and not plan.tasks[0].stored.failure
        with closing(do(verb, "shape", job, plan.tasks, is_light=only_naming or is_alone)) as outcomes:
            for outcome in outcomes:
                tally.add(outcome)
                presence.done = tally.done

    try:
        if not plan.changes_nothing:
            with committed(plan, learn) as (job, presence):
                label(job, presence)
    except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit
        warn("Stopped. Finished shapes are kept, and the same command goes on from here.")
        raise KeyboardInterrupt from None
    seconds = time.monotonic() - start
    run = RunFolder(plan.before.storage, plan.manifest) if plan.tasks else plan.before.under(plan.manifest)
    _summarise(tally, run, place, seconds)
    return not (tally.failed or plan.set_aside)


def _summarise(tally: _Tally, run: RunFolder, place: Place, seconds: float) -> None:
    if not (tally.done or tally.failed):
        say("Nothing to do.")
    if tally.done:
        rate = tally.done / seconds * 3600
        say(f"Labelled {counted(tally.done)} in {duration(seconds)}: {rate:,.0f} shapes/h, with start-up.")
        say_stages(combined_cost([tally.cost], shapes=tally.done).stage_seconds)
    if warned := tally.warned:
        say(f"See the warnings above about {counted(len(warned))} ({listed(warned)}).", style="yellow")
    status = run.status()
    say(
        f"{place}: {len(status.done):,} of {status.total:,} done, "
        f"{len(status.failures):,} failed, {len(status.pending):,} pending."
    )
    say_why_failed(status.failures, place)
