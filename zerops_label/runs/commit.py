"""Puts a plan's manifest in force, beside any other command at work on the run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from zerops_label.errors import UsageError
from zerops_label.runs.activity import Presence
from zerops_label.runs.folder import RunFolder
from zerops_label.runs.job import Job
from zerops_label.runs.manifest import MANIFEST, digest_of, encode_manifest, stored_manifest, write_manifest
from zerops_label.runs.plan import Plan
from zerops_label.runs.recipes import model_of


@contextmanager
def committed(plan: Plan, learn: Callable[[Job], None] = lambda job: None) -> Iterator[tuple[Job, Presence]]:
    """`learn` comes before the manifest, so that it never names an example that the run lacks.

    A call that proves wrong before it finishes a shape is undone.
    """
    before, manifest, storage = plan.before, plan.manifest, plan.before.storage
    content = None if manifest == before.manifest else encode_manifest(manifest)
    digest = digest_of(content) if content else before.manifest_digest or ""
    presence = Presence(storage, digest)
    recipes = manifest.segment, manifest.naming, manifest.teaching.recipe
    revisions = {model_of(recipe): recipe.revision for recipe in recipes if recipe.revision}
    job = Job(storage, manifest.settings, revisions, presence.file, model=plan.model)

    before.claim()
    with presence.kept_up(sets_the_pace=any(not task.stored.segmentation for task in plan.tasks)):
        presence.work_under(digest)
        if (stored := _stored_digest(before)) not in (digest, before.manifest_digest):
            raise UsageError(f"Another command changed {before.location} just now. Give this one again.")
        learn(job)
        if is_written := content is not None and stored != digest:
            storage.put(MANIFEST, content or b"")
        del content  # a quarter of a gigabyte for a million shapes
        try:
            yield job, presence
        except UsageError:
            if is_written and not plan.is_one_shard and not presence.done:
                with suppress(UsageError):  # another command has joined in, or the disk is full
                    _undo(plan, presence)
            raise


def _stored_digest(run: RunFolder) -> str | None:
    return None if (content := stored_manifest(run.storage)) is None else digest_of(content)


def _undo(plan: Plan, presence: Presence) -> None:
    storage = plan.before.storage
    presence.work_under(digest_of(encode_manifest(plan.before.manifest)))
    now = RunFolder(storage, plan.manifest)
    if not any(now.stored(task.entry).naming for task in plan.tasks):
        write_manifest(storage, plan.before.manifest)
