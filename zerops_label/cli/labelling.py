"""The commands that label: demo, run and rename."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Argument, Option

from zerops_label.cli.options import SCALE, Address, Device, RunPath
from zerops_label.cli.printing import command_line, say
from zerops_label.cli.reading import report
from zerops_label.cli.stopping import stopping_promptly
from zerops_label.errors import UsageError
from zerops_label.settings import DEFAULT_CATEGORY, DEFAULT_PRESET, PRESETS, Granularity, UpAxis
from zerops_label.storage import Place

if TYPE_CHECKING:
    from zerops_label.actors.pool import ActorOptions
    from zerops_label.runs.categories import PartOptions

_MODEL = "a hub name or a folder"
_PAPER = "The paper's ablations"

Parts = Annotated[str | None, Option(metavar="A,B,C", help="Part names, for every category.")]
PartsFile = Annotated[
    str | None,
    Option(
        metavar="FILE", help="JSON with the part names of each category, which is a shape's first folder."
    ),
]
Level = Annotated[
    Granularity | None,
    Option(case_sensitive=False, help="How finely to cut what no part name asks for.", show_default="medium"),
]
Detector = Annotated[
    str | None,
    Option(metavar="MODEL", help=f"Name parts with this detector: glip, glip-tiny, a .pth file, {_MODEL}."),
]
TextImage = Annotated[
    str | None, Option(metavar="MODEL", help=f"Name parts with this text-image model: {_MODEL}.")
]
Examples = Annotated[
    str | None,
    Option(metavar="REVIEWED", help="Name and cut parts after a reviewed run or a labelled folder."),
]
NoExamples = Annotated[bool, Option("--no-examples", help="Go back to naming with no examples or reviews.")]
ExampleModel = Annotated[
    str | None, Option(metavar="MODEL", help=f"The DINOv2 that matches shapes with examples: {_MODEL}.")
]
Cnvp = Annotated[
    bool | None,
    Option("--cnvp/--no-cnvp", help="Penalise each name's lesser votes.", rich_help_panel=_PAPER),
]
Timeout = Annotated[
    float | None,
    Option(
        min=1,
        metavar="SECONDS",
        help="A shape that takes longer counts as hung.",
        show_default="600; with a detector or paper, 14400",
        rich_help_panel=SCALE,
    ),
]


def demo(out: Annotated[Path, Option(metavar="DIR", help="The run folder to make.")] = Path("demo")) -> None:
    """Label the bundled examples and write a report."""
    from zerops_label.cli.work import carry_out
    from zerops_label.examples import write_examples
    from zerops_label.runs import RunFolder
    from zerops_label.runs.plan import plan_run
    from zerops_label.runs.recipes import SettingOptions

    run, examples = RunFolder.open_or_new(out), out / "examples"
    if not run.shapes():
        run.claim()  # in case the demo is stopped
    elif not examples.is_dir():
        raise UsageError(f"{out} is a run of other shapes. Give the demo another --out folder.")
    parts = _part_options(None, write_examples(examples))
    succeeded = carry_out(plan_run(out, [examples], parts, SettingOptions()), out, None, _actor_options())
    report(str(out))
    raise typer.Exit(0 if succeeded else 1)


@stopping_promptly()
def run(
    shapes: Annotated[
        list[str], Argument(metavar="SHAPES", help="Files, folders or lists of them, on a disk or at s3://.")
    ],
    out: Annotated[str, Option(metavar="RUN", help="The run folder, new or to go on with: a path or s3://.")],
    parts: Parts = None,
    parts_file: PartsFile = None,
    category: Annotated[
        str | None,
        Option(metavar="NAME", help="What the shapes are, such as Chair.", show_default=DEFAULT_CATEGORY),
    ] = None,
    granularity: Level = None,
    remove_ground: Annotated[
        bool, Option("--remove-ground", help="Leave out the floor or table under a scan.")
    ] = False,
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Label with this folder from `train`, which has the names."),
    ] = None,
    examples: Examples = None,
    no_examples: NoExamples = False,
    shards: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Share the work among at most N actors, or among N commands with --shard-index.",
            show_default="automatic",
            rich_help_panel=SCALE,
        ),
    ] = None,
    shard_index: Annotated[
        int | None,
        Option(metavar="I", help="Do only shard I, from 0, as in a Slurm array.", rich_help_panel=SCALE),
    ] = None,
    address: Address = None,
    timeout: Timeout = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Try the failed shapes again.")] = False,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="A pilot: only N shapes, spread over the categories.")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help=f"One of: {', '.join(PRESETS)}.", show_default=DEFAULT_PRESET)
    ] = None,
    sam: Annotated[
        str | None, Option(metavar="MODEL", help=f"The SAM 1 or 2.1: a .pth file, {_MODEL}.")
    ] = None,
    detector: Detector = None,
    text_image: TextImage = None,
    example_model: ExampleModel = None,
    up: Annotated[
        str | None, Option(metavar="AXIS", help="x, y, z, -x, -y or -z.", show_default="the format's, else y")
    ] = None,
    renderer: Annotated[
        str | None, Option(metavar="NAME", help="own, or pytorch3d if it is installed.", show_default="own")
    ] = None,
    shading: Annotated[
        bool | None,
        Option(
            "--shading/--no-shading",
            help="Light the views, or draw the points' colours as they are.",
            show_default="the preset's",
        ),
    ] = None,
    device: Device = None,
    start_views: Annotated[
        int | None, Option(metavar="N", help="From 1 to 20.", show_default="8", rich_help_panel=_PAPER)
    ] = None,
    extension: Annotated[
        bool | None,
        Option("--extension/--no-extension", help="Grow groups from view to view.", rich_help_panel=_PAPER),
    ] = None,
    merge_threshold: Annotated[
        float | None,
        Option(metavar="IOU", help="Unite groups above it.", show_default="0.3", rich_help_panel=_PAPER),
    ] = None,
    mask_stability: Annotated[
        float | None,
        Option(
            metavar="IOU",
            help="Drop SAM's masks under it.",
            show_default="0.95; for fast, 0.6",
            rich_help_panel=_PAPER,
        ),
    ] = None,
    cnvp: Cnvp = None,
) -> None:
    """Label shapes. The same command again does only what is missing."""
    from zerops_label.cli.work import carry_out
    from zerops_label.runs.plan import plan_run
    from zerops_label.runs.recipes import SettingOptions
    from zerops_label.runs.scope import Scope
    from zerops_label.runs.teaching import ExampleOptions

    axis = cast(UpAxis | None, up and up.lower())
    segment: dict[str, object] = {
        "remove_ground": remove_ground or None,
        "renderer": renderer and renderer.lower(),
        "shading": shading,
        "start_views": start_views,
        "extension": extension,
        "merge_threshold": merge_threshold,
        "least_mask_stability": mask_stability,
    }
    settings = SettingOptions(
        preset, sam, axis, detector, text_image, example_model, cnvp, segment, model, granularity
    )
    teachers = ExampleOptions(examples, no_examples)
    scope = Scope(limit, shards, shard_index, retry_failed)
    plan = plan_run(out, shapes, _part_options(parts, parts_file, category), settings, scope, teachers)
    actors = _actor_options(address, shards if shard_index is None else None, timeout)
    _finish(carry_out(plan, out, device, actors), out)


@stopping_promptly()
def rename(
    run: RunPath,
    parts: Parts = None,
    parts_file: PartsFile = None,
    granularity: Level = None,
    examples: Examples = None,
    no_examples: NoExamples = False,
    detector: Detector = None,
    text_image: TextImage = None,
    example_model: ExampleModel = None,
    device: Device = None,
    address: Address = None,
    timeout: Timeout = None,
    cnvp: Cnvp = None,
) -> None:
    """Cut and name a run's parts afresh, learning from its reviews, with no segmenting and no input files."""
    from zerops_label.cli.work import carry_out
    from zerops_label.runs.plan import plan_rename
    from zerops_label.runs.recipes import SettingOptions
    from zerops_label.runs.teaching import ExampleOptions

    settings = SettingOptions(
        detector=detector,
        text_image=text_image,
        example_model=example_model,
        cnvp=cnvp,
        granularity=granularity,
    )
    plan = plan_rename(run, _part_options(parts, parts_file), settings, ExampleOptions(examples, no_examples))
    _finish(carry_out(plan, run, device, _actor_options(address, timeout=timeout)), run)


def _actor_options(
    address: str | None = None, most: int | None = None, timeout: float | None = None
) -> "ActorOptions":
    from zerops_label.actors.cluster import submitted_to
    from zerops_label.actors.pool import ActorOptions

    return ActorOptions(address or submitted_to(), most, timeout)


def _part_options(parts: str | None, parts_file: Place | None, category: str | None = None) -> "PartOptions":
    from zerops_label.inputs import parse_parts, read_parts_file
    from zerops_label.runs.categories import PartOptions

    names = None if parts is None else parse_parts(parts)
    return PartOptions(names, None if parts_file is None else read_parts_file(parts_file), category)


def _finish(succeeded: bool, run: Place) -> None:
    say(f"Next: {command_line('report', run)}")
    raise typer.Exit(0 if succeeded else 1)
