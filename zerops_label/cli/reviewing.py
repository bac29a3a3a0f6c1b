"""The review commands: start, push and pull."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from zerops_label.cli.options import Device, RunPath
from zerops_label.cli.printing import command_line, say, say_failures, warn
from zerops_label.cli.progress import showing_progress
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.cores import calm_idle_threads
from zerops_label.errors import UsageError
from zerops_label.review.server import DEFAULT_PORT
from zerops_label.storage import on_disk
from zerops_label.wording import counted, listed

if TYPE_CHECKING:
    from zerops_label.review.project import Project
    from zerops_label.review.push import Push
    from zerops_label.runs import RunFolder

app = typer.Typer(help="Correct labels in Label Studio.", no_args_is_help=True)
_tell = partial(warn, style=None)

Url = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Your team's server. The token comes from LABEL_STUDIO_API_KEY.",
        show_default="the local server",
    ),
]
Limit = Annotated[
    int | None, Option(min=1, metavar="N", help="Have at most N tasks waiting: the least confident shapes.")
]
Reviewed = Annotated[bool, Option("--reviewed", help="Send the reviewed shapes, for a second look.")]


@app.command()
def start(
    run: RunPath,
    url: Url = None,
    limit: Limit = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="Of the local server. If it is taken, any free one.")
    ] = DEFAULT_PORT,
) -> None:
    """Start Label Studio on this machine, push the run's shapes, and serve until Ctrl-C."""
    if url:
        return push(run, url, limit)
    from zerops_label.review.project import Server, open_project
    from zerops_label.review.server.local import local_server

    pushing = _plan_push(run, limit, reviewed=False)
    with local_server(_tell, port) as local:
        with open_project(Server.of_local(local), pushing.run, create=True) as project:
            # First, so that the review can begin while a long push goes on.
            say(f"Open {project.address}", style="bold")
            say(f"Email: {local.login.email}\nPassword: {local.login.password}")
            _push_to(project, pushing)
        say(f"Afterwards, or in another terminal: {command_line('review', 'pull', run)}")
        _tell("Ctrl-C stops the server." if local.process else "Another command is running this server.")
        with suppress(KeyboardInterrupt):
            local.wait()
    raise typer.Exit(bool(pushing.failures))


@app.command()
@stopping_promptly()
def push(
    run: RunPath,
    url: Url = None,
    limit: Limit = None,
    reviewed: Reviewed = False,
    to_file: Annotated[
        str | None, Option(metavar="DIR", help="Write tasks.json and config.xml, to import by hand.")
    ] = None,
) -> None:
    """Send the unreviewed shapes, least confident first. Pushing again makes no duplicates."""
    _refuse_both(url, to_file)
    out = on_disk(to_file, "--to-file") if to_file else None
    pushing = _plan_push(run, limit, reviewed)
    if out:
        with showing_progress() as pushing.on_progress:
            files = pushing.to_files(out)
        say(f"Wrote {pushing.added:,} tasks to {', '.join(map(str, files))}.")
        say(f"In Label Studio, make a project with {out / 'config.xml'}, and import them.")
        say_failures(pushing.failures)
    else:
        with _project(pushing.run, url, create=True) as project:
            _push_to(project, pushing)
        say(f"Open {project.address}" if url else f"To review them: {command_line('review', 'start', run)}")
    raise typer.Exit(bool(pushing.failures))


@app.command()
@stopping_promptly()
def pull(
    run: RunPath,
    url: Url = None,
    from_file: Annotated[str | None, Option(metavar="FILE", help="Label Studio's JSON export.")] = None,
    device: Device = None,
) -> None:
    """Lift the submitted corrections to 3D, and store them beside the machine's labels."""
    from zerops_label.editing.editor import Editor
    from zerops_label.review.files import read_export
    from zerops_label.review.pull import Outcome, Pull
    from zerops_label.runs import RunFolder

    _refuse_both(url, from_file)
    calm_idle_threads()
    folder = RunFolder.open(run)
    pulling = Pull(folder, Editor(folder.settings.segment.sam, device), is_live=not from_file)
    if from_file:
        pulling.keep(read_export(on_disk(from_file, "--from-file")))
    else:
        with _project(folder, url, create=False) as project, showing_progress() as show:
            pulling.keep(project.tasks(show))
    with showing_progress() as pulling.on_progress:
        pulling.apply()

    usual = (Outcome.ACCEPTED, Outcome.CORRECTED, Outcome.PULLED_BEFORE, Outcome.WAITING)
    if not (pulling.shapes or pulling.failures):
        say("There are no tasks.")
    for outcome in sorted(pulling.shapes, key=list(Outcome).index):
        ids = pulling.shapes[outcome]
        say(f"{counted(len(ids))} {outcome.value}{'' if outcome in usual else f' ({listed(ids)})'}.")
    if pulling.failures:
        say(f"Could not pull {counted(len(pulling.failures))}:")
        say_failures(pulling.failures)
    if pulling.shapes.keys() & usual[:2] and not folder.settings.segment.trained:
        say(f"To name the other shapes from these: {command_line('rename', run)}")
    raise typer.Exit(bool(pulling.failures or set(pulling.shapes) == {Outcome.UNKNOWN}))


def _refuse_both(url: str | None, file: str | None) -> None:
    if url and file:
        raise UsageError("Give a server or a file, not both.")


def _plan_push(run: str, limit: int | None, reviewed: bool) -> "Push":
    from zerops_label.review.push import Push
    from zerops_label.runs import RunFolder

    os.environ.setdefault("OMP_NUM_THREADS", "1")  # tasks are drawn side by side, a core each
    return Push(RunFolder.open(run), limit, reviewed)


@contextmanager
def _project(run: "RunFolder", url: str | None, *, create: bool) -> Iterator["Project"]:
    from zerops_label.review.project import Server, open_project
    from zerops_label.review.server.local import has_ever_run, local_server

    if not (create or (run.reviews.was_pushed and (url or has_ever_run()))):
        others = "--from-file" if url else "--url or --from-file"
        raise UsageError(f"{run.location} was not pushed to this server. Push it first, or give {others}.")
    with ExitStack() as stack:
        server = Server.of_team(url) if url else Server.of_local(stack.enter_context(local_server(_tell)))
        yield stack.enter_context(open_project(server, run, create=create))


def _push_to(project: "Project", pushing: "Push") -> None:
    with showing_progress() as pushing.on_progress:
        pushing.to_project(project)
    say(f"Tasks: {pushing.added:,} new, {pushing.refreshed:,} updated, {pushing.kept:,} there already.")
    say_failures(pushing.failures)
