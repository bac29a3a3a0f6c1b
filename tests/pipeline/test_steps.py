"""Threads, history and a lack of memory must not change a shape's labels. With the real weights."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from zerops_label import Labeller, Settings
from zerops_label.examples import example_clouds
from zerops_label.labels import Segmentation
from zerops_label.models.hardware import in_pieces
from zerops_label.models.layers import Linear
from zerops_label.models.steps import StepRunner
from zerops_label.models.weight_files import WeightFiles
from zerops_label.runs.records import Cost, Provenance, encode, read_record
from zerops_label.shapes.readers import shape_from_arrays
from zerops_label.storage import DiskStorage

CLOUDS = {cloud.category: cloud for cloud in example_clouds()}
CHAIR, LAMP = CLOUDS["Chair"], CLOUDS["Lamp"]
SETTINGS = Settings().with_options(views=4, points=20_000)


def shape_of(cloud):
    return shape_from_arrays(cloud.points, cloud.colours, None)


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    with threadpool_limits(count, "blas"):
        yield
    torch.set_num_threads(before)


def every_step(labeller, given, between=lambda segmentation: segmentation):
    segmentation = between(labeller.segment(given))
    naming, _ = labeller.name(segmentation, CHAIR.part_names, category="Chair")
    examples = labeller.learn(labeller._labelled(segmentation, CHAIR.part_names, "Chair", (), naming))
    after = labeller.name_after(examples, segmentation, CHAIR.part_names, category="Chair", previous=naming)
    return segmentation, naming, *examples, *after


@pytest.fixture(scope="module")
def on_one_thread():
    with threads(1):
        return every_step(Labeller(SETTINGS, device="cpu"), shape_of(CHAIR))


def test_threads_and_history_change_no_bit(on_one_thread, tmp_path):
    def through_a_file(segmentation):
        (tmp_path / "a.npz").write_bytes(encode(segmentation, provenance=Provenance(Cost())))
        return read_record(DiskStorage(tmp_path), "a.npz", Segmentation)

    with threads(3), ThreadPoolExecutor(2) as others:
        labeller = Labeller(SETTINGS, device="cpu")
        prepared = others.submit(labeller.prepare, shape_of(CHAIR))
        labeller.label(shape_of(LAMP), [*LAMP.part_names, "leg"], category="Lamp")
        found = others.submit(every_step, labeller, prepared.result(), through_a_file).result()
    np.testing.assert_equal([*map(vars, found)], [*map(vars, on_one_thread)])


def test_kernels_get_one_thread_and_the_caller_gets_its_own_back(monkeypatch):
    """Not every processor's kernels would show the difference."""
    seen, multiply = set(), Linear.__call__
    monkeypatch.setattr(
        Linear, "__call__", lambda *given: seen.add(torch.get_num_threads()) or multiply(*given)
    )
    with threads(3):
        callers = blas_threads()
        Labeller(SETTINGS, device="cpu").segment(shape_of(LAMP))
        assert StepRunner(torch.device("cpu")).run(blas_threads) <= {1}
        assert (seen, torch.get_num_threads(), blas_threads()) == ({1}, 3, callers)


def test_the_latest_segmentation_is_not_held():
    labeller = Labeller(SETTINGS.with_options(views=1), device="cpu")
    one_for_each_input_point = weakref.ref(labeller.segment(shape_of(LAMP)).input_superpoint)
    assert one_for_each_input_point() is None


class SmallCard:
    """Calls a model's method if the batch of pictures fits."""

    def __init__(self, method, most):
        self.method, self.most, self.batches = method, most, []

    def __call__(self, *arguments):
        self.batches.append(len(next(each for each in arguments if isinstance(each, torch.Tensor))))
        if self.batches[-1] > self.most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return self.method(*arguments)


def with_gpu_batches(settings):
    with threads(1):
        labeller = Labeller(settings, device="cpu")
    labeller.hardware = replace(labeller.hardware, views_at_once=50)
    return labeller


def test_segmenting_shrinks_its_batch_and_keeps_it(on_one_thread, caplog):
    labeller = with_gpu_batches(SETTINGS)
    labeller._sam.encoder.encode = card = SmallCard(labeller._sam.encoder.encode, 0)
    with pytest.raises(torch.OutOfMemoryError):
        labeller.segment(shape_of(LAMP))
    assert card.batches[-1] == 1 and not caplog.messages

    # A shape that fits at no size says nothing of the others.
    card.most, card.batches = 1, []
    found = labeller.segment(shape_of(CHAIR))
    assert card.batches == [4, 2, 1, 1, 1, 1]
    ours, usual = (
        each.superpoint_part[:, None] == each.superpoint_part for each in (found, on_one_thread[0])
    )
    assert np.mean(ours == usual) > 0.9

    card.batches = []
    labeller.segment(shape_of(LAMP))
    assert card.batches == [1, 1, 1, 1]
    assert caplog.messages == ["The GPU ran out of memory. Batches are now 1/4 of their size."]


@pytest.mark.parametrize(
    ("detector", "model", "method"),
    [(None, "_model", "_vision"), ("google/owlvit-base-patch32", "_detector", "detect")],
)
def test_naming_shrinks_its_batch(on_one_thread, detector, model, method):
    labeller = with_gpu_batches(SETTINGS.with_options(detector=detector))
    labeller._namer.load()
    model = getattr(labeller._namer, model)
    setattr(model, method, card := SmallCard(getattr(model, method), 2))
    segmentation = replace(on_one_thread[0], up_is_known=True)
    naming, _ = labeller.name_after((), segmentation, CHAIR.part_names, category="Chair")
    assert card.batches == [4, 2, 2]
    assert (naming.part_name >= 0).any()


def test_pieces_shrink_too():
    def step():
        if len(pieces := in_pieces(64, 2**20, torch.device("cuda"))) < 4:
            raise torch.OutOfMemoryError
        return pieces

    assert len(StepRunner(torch.device("cpu")).run(step)) == 4


def test_weights_that_do_not_fit_are_not_called_damaged(monkeypatch):
    def read(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(WeightFiles, "read", read)
    with pytest.raises(torch.OutOfMemoryError):
        Labeller(SETTINGS, device="cpu").load(namer=True)
