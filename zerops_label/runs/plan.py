"""Works out what a command has to do to a run. Nothing is written until the plan is committed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from zerops_label.errors import UsageError
from zerops_label.inputs import find_shapes
from zerops_label.runs import recipes, trained
from zerops_label.runs.categories import PartOptions
from zerops_label.runs.folder import RunFolder
from zerops_label.runs.job import Task
from zerops_label.runs.lessons import Lesson
from zerops_label.runs.manifest import Manifest, Recipe, ShapeEntry
from zerops_label.runs.recipes import SettingOptions
from zerops_label.runs.results import Keys
from zerops_label.runs.scope import Scope
from zerops_label.runs.teaching import ExampleOptions, Taught, plan_teaching
from zerops_label.runs.tracking import Tracked, track_inputs
from zerops_label.settings import DEFAULT_CATEGORY
from zerops_label.sgpn.stored import StoredModel, read_model
from zerops_label.storage import Place
from zerops_label.wording import counted, listed

_SAME_EXAMPLES = ExampleOptions()
_EVERY_SHAPE = Scope()


@dataclass(frozen=True)
class Plan:
    before: RunFolder
    manifest: Manifest
    tasks: list[Task]
    notes: list[str]  # what the user should know about it
    lessons: list[Lesson] = field(default_factory=list)
    set_aside: int = 0  # shapes that failed before, and get no task
    is_one_shard: bool = False
    model: StoredModel | None = None  # a trained one

    @property
    def changes_nothing(self) -> bool:
        return not (self.tasks or self.lessons) and self.manifest == self.before.manifest


def plan_run(
    out: Place,
    inputs: Sequence[Place],
    parts: PartOptions,
    options: SettingOptions,
    scope: Scope = _EVERY_SHAPE,
    examples: ExampleOptions = _SAME_EXAMPLES,
) -> Plan:
    run = RunFolder.open_or_new(out)
    earlier = run.manifest
    begun = run.is_begun()
    settings = options.applied_to(run.settings if begun else None)
    segment = recipes.following(Recipe.of(settings.segment), earlier.segment)
    model, rule = None, parts.category_rule(earlier.category)
    if settings.segment.trained:
        model = read_model(settings.segment.trained)
        segment = replace(segment, revision=model.revision)
        parts, rule = trained.finding_categories(model, parts, examples, earlier.category)
    if begun:
        segment = segment if segment.revision else recipes.with_weights(segment)
        recipes.refuse_to_mix(earlier.segment, segment, out)

    known = (parts.table or earlier.parts) | (model.part_table if model else {})
    sources = find_shapes(inputs, category=parts.category, by_folder=rule is None, known=known)
    tracked = track_inputs(run, sources)
    added = set(tracked.added)
    given = [
        _in_category(entry, parts.category_of(source, entry, is_new=entry.id in added, rule=rule))
        for source, entry in tracked.found
    ]
    manifest = replace(earlier, segment=segment, category=rule, shapes=(*given, *tracked.others))
    taught = plan_teaching(run, manifest, examples, parts, settings.examples, from_reviews=False)
    given = list(taught.manifest.shapes[: len(given)])
    unknown: list[str] = []
    if model:
        parts, unknown = trained.names_of(model, {entry.category for entry in given})
    manifest, notes = _with_naming(taught, Recipe.of(settings.naming), parts, given)
    notes = _input_notes(tracked, earlier) + notes + unknown
    if scope.shard_index is not None and earlier.shapes and (tracked.added or tracked.dropped):
        notes.append("The run's shapes have changed, and so have its shards. Run every shard again.")
    if begun and not options.say_all_of(settings):
        notes.append(f"Keeping the run's settings: {recipes.unusual_settings(settings)}.")

    # Other shapes of the run share their categories' part names.
    wanted = scope.choose(given, [entry for entry in tracked.others if run.stored(entry).segmentation])
    if not (begun or model):
        manifest = replace(manifest, segment=recipes.with_weights(segment))
    plan = _plan(run, manifest, wanted, notes, scope.retry_failed)
    if begun and not model and any(not task.stored.segmentation for task in plan.tasks):
        recipes.refuse_to_mix(earlier.segment, recipes.with_weights(segment), out)
    return replace(plan, lessons=taught.lessons, is_one_shard=scope.shard_index is not None, model=model)


def plan_rename(
    path: Place, parts: PartOptions, options: SettingOptions, examples: ExampleOptions = _SAME_EXAMPLES
) -> Plan:
    """Names every segmented shape afresh, after the run's reviews too. It never looks at the inputs."""
    run = RunFolder.open(path)
    if run.settings.segment.trained:
        raise UsageError(
            f"{path} has its names from a trained model. To learn from reviews, export it and train."
        )
    wanted = {entry.id for entry in run.shapes() if run.stored(entry).segmentation}
    if not wanted:
        raise UsageError(f"No shape in {path} is segmented yet. Use `run` first.")
    shapes = run.shapes()
    if parts.table is not None:  # a run made with no categories takes them from its folders now
        shapes = [
            _in_category(entry, parts.listed_category(entry, entry.id.split("/")[0]))
            if entry.category == DEFAULT_CATEGORY and "/" in entry.id and DEFAULT_CATEGORY not in parts.table
            else entry
            for entry in shapes
        ]
    settings, manifest = options.applied_to(run.settings), replace(run.manifest, shapes=tuple(shapes))
    taught = plan_teaching(run, manifest, examples, parts, settings.examples, from_reviews=True)
    manifest, notes = _with_naming(taught, Recipe.of(settings.naming), parts, taught.manifest.shapes)
    if shapes != run.shapes():
        manifest = replace(manifest, category=None)
    return replace(_plan(run, manifest, wanted, notes, retry_failed=True), lessons=taught.lessons)


def _in_category(entry: ShapeEntry, category: str) -> ShapeEntry:
    return entry if entry.category == category else replace(entry, category=category)


def _with_naming(
    taught: Taught, naming: Recipe, parts: PartOptions, given: Sequence[ShapeEntry]
) -> tuple[Manifest, list[str]]:
    manifest = taught.manifest
    table, notes = parts.names_for({entry.category for entry in given}, manifest.parts, taught.names)
    shapes = tuple(
        entry
        if entry.part_names == (names := table.get(entry.category, ()))
        else replace(entry, part_names=names)
        for entry in sorted(manifest.shapes, key=lambda entry: entry.id)
    )
    naming = recipes.following(naming, manifest.naming)
    return replace(manifest, naming=naming, parts=table, shapes=shapes), notes + taught.notes


def _plan(run: RunFolder, manifest: Manifest, wanted: set[str], notes: list[str], retry_failed: bool) -> Plan:
    has_namer = not manifest.settings.segment.trained
    if has_namer and manifest.naming.revision is None and any(entry.part_names for entry in manifest.shapes):
        manifest = replace(manifest, naming=recipes.with_weights(manifest.naming))
    tasks = _tasks(run.under(manifest), wanted)
    if has_namer and any(task.entry.part_names for task in tasks):
        naming = recipes.with_weights(manifest.naming)
        if naming != manifest.naming:
            manifest = replace(manifest, naming=naming)
            tasks = _tasks(run.under(manifest), wanted)
    set_aside = [] if retry_failed else [task.entry.id for task in tasks if task.stored.failure]
    tasks = tasks[: len(tasks) - len(set_aside)]
    notes = notes + _task_notes(tasks, run.manifest.naming, manifest.naming)
    notes += _notes_on(("Failed before, so set aside until --retry-failed", set_aside))
    return Plan(run, manifest, tasks, notes, set_aside=len(set_aside))


def _tasks(run: RunFolder, wanted: set[str]) -> list[Task]:
    """Those that failed before come last."""
    entries = (entry for entry in run.manifest.shapes if entry.id in wanted)
    tasks = [
        Task(entry, Keys.of(entry, run.manifest), stored, run.manifest.teaching.examples(entry.category))
        for entry in entries
        if not (stored := run.stored(entry)).naming
    ]
    return sorted(tasks, key=lambda task: task.stored.failure is not None)


def _input_notes(tracked: Tracked, earlier: Manifest) -> list[str]:
    return _notes_on(
        ("New to this run", tracked.added if earlier.shapes else []),
        ("Found in a new place", tracked.moved),
        ("Input changed, so labelling again", tracked.changed),
        ("Input gone, result kept", tracked.gone),
        ("Input gone and never labelled, so dropped", tracked.dropped),
    )


def _task_notes(tasks: list[Task], earlier: Recipe, naming: Recipe) -> list[str]:
    notes = _notes_on(
        ("Result damaged, so making it again", [task.entry.id for task in tasks if task.stored.cut_short]),
        ("Naming again, with no segmenting", [task.entry.id for task in tasks if task.stored.earlier_naming]),
        ("Failed before, so trying again", [task.entry.id for task in tasks if task.stored.failure]),
    )
    if earlier.revision and naming.revision and earlier.fingerprint != naming.fingerprint:
        notes.insert(0, f"The naming settings have changed: {recipes.differences(earlier, naming)}.")
    return notes


def _notes_on(*events: tuple[str, list[str]]) -> list[str]:
    return [f"{event}: {counted(len(ids))} ({listed(ids)})." for event, ids in events if ids]
