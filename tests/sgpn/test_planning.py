"""What `run --model` makes of categories and of other options."""

import shutil
from dataclasses import replace

import pytest

from benchmarks.trivial_labeller import write_clouds
from tests.sgpn.trainings import trained
from zerops_label.errors import UsageError
from zerops_label.runs import RunFolder
from zerops_label.runs.categories import PartOptions
from zerops_label.runs.commit import committed
from zerops_label.runs.plan import plan_rename, plan_run
from zerops_label.runs.recipes import SettingOptions
from zerops_label.runs.teaching import ExampleOptions
from zerops_label.runs.worker import run_in_process
from zerops_label.storage import DiskStorage

CHAIR, MUG = ("seat", "leg", "arm"), ("<b>grip</b> é",)


@pytest.fixture
def model(export, tmp_path, short_epochs):
    for points, category in enumerate(("chair", "Tea mug", "Lamp"), 64):
        write_clouds(tmp_path / "shapes" / category, 1, points)
    return trained(export, tmp_path / "model")


@pytest.fixture
def plan(tmp_path):
    def plan(shapes="shapes", parts=None, model=tmp_path / "model", examples=None, **options):
        settings, examples = SettingOptions(model=model, **options), ExampleOptions(examples)
        return plan_run(
            tmp_path / "out", [tmp_path / shapes], PartOptions(**parts or {}), settings, examples=examples
        )

    return plan


def carried_out(plan):
    with committed(plan) as (job, _):
        list(run_in_process(job, plan.tasks))
    return RunFolder.open(job.storage.location())


def names_in(run):
    return {entry.category: run.load(entry).part_names for entry in run.done()}


@pytest.mark.parametrize("parts", [None, {"table": {"Chair": ("other", "names"), "Lamp": ("shade",)}}])
def test_folders_give_the_categories_and_the_model_gives_the_names(model, plan, parts):
    run = carried_out(first := plan(parts=parts))
    assert names_in(run) == {"chair": CHAIR, "Tea mug": MUG}
    (failure,) = run.failures()
    assert "no category Lamp" in failure.cause and "lacks Lamp" in first.notes[-1]
    assert plan(model=None).changes_nothing


def test_another_category_is_cut_afresh(model, plan):
    with pytest.raises(UsageError, match="none of the shapes' categories"):
        plan("shapes/Lamp")
    assert names_in(carried_out(plan("shapes/Lamp", {"category": "Chair"}))) == {"Chair": CHAIR}
    assert plan("shapes/Lamp").changes_nothing
    assert all(task.stored.segmentation for task in plan("shapes/Lamp", {"category": "CHAIR"}).tasks)
    again = plan("shapes/Lamp", {"category": "Tea mug"})
    assert [task.stored.segmentation for task in again.tasks] == [None]
    assert names_in(carried_out(again)) == {"Tea mug": MUG}


def test_shapes_that_are_added_later_find_the_models_other_categories(model, plan):
    carried_out(plan("shapes/chair"))
    assert names_in(carried_out(plan("shapes/Tea mug"))) == {"chair": CHAIR, "Tea mug": MUG}


def test_a_run_keeps_to_its_model_wherever_that_is_moved(model, plan, tmp_path):
    carried_out(plan(up="z"))
    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    with pytest.raises(UsageError, match="is not a trained model"):
        plan(model=None)
    assert not plan(model=moved).tasks
    replace(model, points=700).write(DiskStorage(tmp_path / "model"))
    for options in ({}, {"model": None, "preset": "fast"}):
        with pytest.raises(UsageError, match="was segmented with other settings"):
            plan(**options)
    with pytest.raises(UsageError, match="from a trained model"):
        plan_rename(tmp_path / "out", PartOptions(), SettingOptions())


def test_options_that_a_model_would_ignore_are_refused(model, plan):
    for options in (
        {"parts": {"names": ("seat",)}},
        {"examples": "reviewed"},
        {"preset": "fast"},
        {"detector": "glip"},
        {"segment": {"shading": False}},
    ):
        with pytest.raises(UsageError, match="go with it"):
            plan(**options)
