"""Several commands and threads on one run folder."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from benchmarks.trivial_labeller import TrivialLabeller, write_clouds
from zerops_label.errors import UsageError
from zerops_label.runs import Cost, Failure
from zerops_label.runs.activity import read_pace
from zerops_label.runs.causes import count_by_cause
from zerops_label.runs.commit import committed
from zerops_label.runs.records import Provenance, read_provenance
from zerops_label.runs.results import put_segmentation
from zerops_label.runs.scope import Scope
from zerops_label.runs.worker import Worker


def test_a_shape_that_is_done_twice_has_one_result(bench):
    bench.write("a.xyz")
    plan = bench.plan()
    costs = Cost({"read": 0.1}, 5), Cost({"load models": 123.456789, "render": 1 / 3}, 2 * 10**9)
    with committed(plan) as (job, _):
        keys, labels = plan.tasks[0].keys, bench.segmentation()
        [file] = {put_segmentation(job.storage, keys, labels, Provenance(cost)) for cost in costs}
    assert read_provenance(job.storage, file).cost.peak_memory == 2 * 10**9


def test_a_plan_made_before_another_command_changed_the_run_is_refused(bench):
    bench.write("a.xyz")
    late = bench.plan(names=("leg",))
    bench.run(names=("seat",))
    with pytest.raises(UsageError, match="Another command changed"):
        bench.finish(late)
    assert bench.open().done()[0].part_names == ("seat",)


@pytest.mark.parametrize(
    ("change", "is_live"),
    [({"host": "other"}, True), ({"host": "other", "seen": 1.0}, False), ({"pid": 2**22 + 1}, False)],
)
def test_a_killed_command_stops_counting(bench, change, is_live):
    bench.write("a.xyz")
    with committed(bench.plan(names=("leg",))) as (job, _):
        activity = json.loads(job.storage.get(job.witness))
    job.storage.put(job.witness, json.dumps(activity | change).encode())
    assert read_pace(job.storage).running == is_live
    if is_live:
        with pytest.raises(UsageError, match="on other"):
            bench.run(names=("seat",))
    else:
        bench.run(names=("seat",))
    assert bench.done() == ([] if is_live else ["a"])


def test_a_wrong_call_is_not_undone_under_a_command_that_joined_it(bench):
    bench.write("a.xyz")
    with pytest.raises(UsageError, match="device"), committed(bench.plan(names=("leg",))):
        joined = committed(bench.plan(names=("leg",)))
        joined.__enter__()
        raise UsageError("no such device")
    assert bench.open().shapes()[0].part_names == ("leg",)
    joined.__exit__(None, None, None)


@pytest.mark.parametrize("limit", [None, 5])
def test_shards_part_the_shapes_whatever_is_done(bench, limit):
    bench.write(*(f"{name}.xyz" for name in "abcdefg"))
    plans = [bench.run(scope=Scope(limit, 3, index)) for index in (1, 2, 0)]
    shards = ["".join(task.entry.id for task in plan.tasks) for plan in plans]
    assert shards == (["be", "c", "ad"] if limit else ["be", "cf", "adg"])


def test_a_shard_says_when_new_inputs_have_moved_the_shards(bench):
    bench.write("b.xyz", "c.xyz")
    assert not bench.run(scope=Scope(None, 2, 0)).notes
    bench.write("a.xyz")
    assert "Run every shard again" in bench.plan(scope=Scope(None, 2, 1)).notes[-1]


def test_the_next_shape_is_prepared_while_the_models_work_and_keeps_its_own_warnings(bench):
    prepared, both = [], threading.Event()

    class Waiting(TrivialLabeller):
        def prepare(self, shape, category):
            prepared.append(shape)
            if len(prepared) == 2:
                both.set()
            return shape

        def segment(self, shape):
            assert both.wait(60)
            logging.getLogger("zerops_label.models").warning("%s", shape.points[0])
            return super().segment(shape)

    write_clouds(bench.inputs, 2)
    plan = bench.plan()
    with committed(plan) as (job, _), ThreadPoolExecutor(2) as threads:
        first, second = threads.map(
            Worker(replace(job, make_pipeline=Waiting), overlaps=True).update, plan.tasks
        )
    assert len(bench.done()) == 2
    assert len(first.warnings) == len(second.warnings) == 1 and first.warnings != second.warnings


def test_failures_are_counted_by_cause():
    causes = ["it has 4 distinct points", "the file is empty", "it has 1,200 distinct points", "no 'a' in H5"]
    failures = [Failure(str(n), f"/{n}.ply", f"/{n}.ply: {cause}") for n, cause in enumerate(causes)]
    assert count_by_cause(failures) == {
        "it has N distinct points": 2,
        "the file is empty": 1,
        "no 'a' in H5": 1,
    }
