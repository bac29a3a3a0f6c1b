"""One shape in, one labelled shape out."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np
import torch

from zerops_label.cores import one_blas_thread
from zerops_label.labels import Naming, Recut, Segmentation
from zerops_label.models.batches import spread
from zerops_label.models.hardware import choose_hardware
from zerops_label.models.masks import MaskModel
from zerops_label.models.steps import StepRunner
from zerops_label.naming.learning.example import Example, KnownShape
from zerops_label.naming.learning.matching import match, nearest_examples
from zerops_label.naming.learning.study import study
from zerops_label.naming.learning.traits import PatchModel, Traits, describe
from zerops_label.naming.learning.transfer import Guess, needs_zero_shot, transfer
from zerops_label.naming.namer import Namer
from zerops_label.naming.pictures import Pictures
from zerops_label.naming.routes import load_namer
from zerops_label.naming.zero_shot import ZeroShot, unnamed
from zerops_label.segment.fast import find_parts, propose
from zerops_label.segment.parts import Parts
from zerops_label.settings import DEFAULT_CATEGORY, Settings
from zerops_label.sgpn.labelling import PreparedCloud, TrainedLabeller
from zerops_label.sgpn.stored import StoredModel, read_model
from zerops_label.shapes.graph import SuperpointGraph, build_graph
from zerops_label.shapes.ground import without_ground
from zerops_label.shapes.mesh_pieces import mesh_pieces
from zerops_label.shapes.sampling import Sample, sample_shape
from zerops_label.shapes.shape import Mesh, Shape
from zerops_label.shapes.superpoints import find_superpoints
from zerops_label.shapes.surface import Surface, fit_surface
from zerops_label.shapes.transfer import input_superpoints, without_empty_parts
from zerops_label.storage import Place
from zerops_label.timing import StageTimer
from zerops_label.views.cameras import camera_directions, fit_cameras, view_directions
from zerops_label.views.cube import cube_cameras
from zerops_label.views.discs import pytorch3d_discs
from zerops_label.views.flat import render_flat
from zerops_label.views.render import Views, render

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Prepared(NamedTuple):
    shape: Shape
    sample: Sample
    surface: Surface
    superpoint: np.ndarray
    graph: SuperpointGraph


def _step(
    method: Callable[Concatenate["Pipeline", Arguments], Result],
) -> Callable[Concatenate["Pipeline", Arguments], Result]:
    @wraps(method)
    def run(self: "Pipeline", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._steps.run(lambda: method(self, *args, **kwargs))

    return run


class Pipeline:
    """The steps: segmenting, naming and learning an example. Each model loads once, when it is needed."""

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        device: str | None = None,
        model: Place | StoredModel | None = None,
    ) -> None:
        """A trained `model` takes the place of all the others, and loads now."""
        self.settings = settings or Settings()
        self.hardware = choose_hardware(device)
        self.timer = StageTimer(self.hardware.wait)
        self._steps = StepRunner(self.hardware.device)
        # Naming usually comes next. A segmentation grows with its input, so it is not held.
        self._latest: tuple[weakref.ref[Segmentation], Surface, Views] | None = None
        self._trained: TrainedLabeller | None = None
        if model := model or self.settings.segment.trained:
            stored = model if isinstance(model, StoredModel) else read_model(model)
            self.settings = self.settings.with_model(stored.location)
            self._trained = TrainedLabeller(stored, self.settings.segment, self.hardware, self.timer)

    def prepare(self, shape: Shape, category: str = DEFAULT_CATEGORY) -> Prepared | PreparedCloud:
        """The work that needs no model. Other threads may do it while one runs the steps below."""
        settings = self.settings.segment
        if settings.remove_ground:
            with one_blas_thread:
                shape = without_ground(shape, settings.up)
        if self._trained:
            return self._trained.prepare(shape, category)
        return self._prepare_whole(shape)

    def _prepare_whole(self, shape: Shape) -> Prepared:
        settings = self.settings.segment
        with one_blas_thread:
            sample = sample_shape(shape, settings.points, settings.up)
        surface = fit_surface(sample.points, sample.colours, self._steps.pace.search_threads)
        piece = mesh_pieces(shape, sample.source_index) if isinstance(shape, Mesh) else None
        superpoint = find_superpoints(surface, settings.superpoints, piece)
        return Prepared(shape, sample, surface, superpoint, build_graph(surface, superpoint))

    @_step
    def segment(
        self, given: Shape | Prepared | PreparedCloud, category: str = DEFAULT_CATEGORY
    ) -> Segmentation:
        """Only a trained model minds the category."""
        settings, threads = self.settings.segment, self._steps.pace.search_threads
        self._latest = None
        with self.timer.stage("prepare"):
            prepared = self.prepare(given, category) if isinstance(given, Shape) else given
        if isinstance(prepared, PreparedCloud):
            assert self._trained
            return self._trained.segment(prepared)
        shape, sample, surface = prepared[:3]
        with self.timer.stage("render"):
            cameras = self._cameras(surface)
            views = self._render(surface, cameras)
        with self.timer.stage("group"):
            superpoint, parts = self._group(prepared, cameras, views)
        with self.timer.stage("transfer"):
            input_superpoint = input_superpoints(
                shape,
                sample,
                superpoint,
                parts.cuts,
                lambda places: superpoint[surface.tree.query(places, workers=threads)[1]],
            )
        segmentation = Segmentation(
            **vars(sample),
            **vars(parts),
            superpoint=superpoint.astype(np.int16),
            is_mesh=isinstance(shape, Mesh),
            input_superpoint=input_superpoint,
            cameras=cameras.cpu().numpy(),
            up_is_known=bool(settings.up or shape.up),
        )
        segmentation = without_empty_parts(segmentation)
        self._latest = weakref.ref(segmentation), surface, views
        return segmentation

    @_step
    def name(
        self,
        segmentation: Segmentation,
        parts: Sequence[str],
        *,
        category: str,
        previous: Naming | None = None,
    ) -> tuple[Naming, Recut | None]:
        """The naming is of the re-cut parts, if there are any.

        `previous` is an earlier naming of the same segmentation, whose features may be reused.
        """
        if self._trained:
            return self._trained.name(segmentation, category), None
        if not parts:
            return unnamed(segmentation, self.settings.naming.granularity)
        stand_up_as = None if segmentation.up_is_known or category == DEFAULT_CATEGORY else category
        zero_shot = ZeroShot(self._namer, self.settings.naming, self._pictures(segmentation), stand_up_as)
        with self.timer.stage("name"):
            return zero_shot.name(parts, category, previous)

    @_step
    def load(self, *, namer: bool) -> None:
        """Loads a new shape's models side by side. A wrong namer then shows before segmenting, not after."""
        loads: list[Callable[[], object]] = [lambda: self._trained or self._sam, self._load_namer]
        spread(lambda load: load(), loads[: 1 + namer])

    @_step
    def study(self, known: KnownShape) -> Example:
        segmentation = known.shape
        if not isinstance(segmentation, Segmentation):
            with self.timer.stage("prepare"):
                prepared = self._prepare_whole(segmentation)  # its labels already say what is no part
            segmentation = self.segment(prepared)
        with self.timer.stage("learn"):
            return study(known, segmentation, *self._describe(segmentation))

    @_step
    def name_after(
        self,
        examples: Sequence[Example],
        segmentation: Segmentation,
        parts: Sequence[str],
        *,
        category: str,
        previous: Naming | None = None,
    ) -> tuple[Naming, Recut | None]:
        """As `name`, but after the examples, if there are any."""
        if not examples:
            return self.name(segmentation, parts, category=category, previous=previous)
        with self.timer.stage("match"):
            graph, traits = self._describe(segmentation)
            examples = [example.spelt_as(parts, category) for example in examples]
            examples = nearest_examples(traits, examples, self.settings.examples.nearest)
            asked = parts if needs_zero_shot(examples, parts) else ()
            zero_shot, recut = self.name(segmentation, asked, category=category, previous=previous)
            guess = Guess(
                replace(zero_shot, names=tuple(parts)),
                recut.recut_part if recut else segmentation.superpoint_part,
            )
            return transfer(segmentation, graph, examples, match(traits, examples), guess)

    def _load_namer(self) -> None:
        with self.timer.stage("load models"):
            self._namer.load()

    def _cameras(self, surface: Surface) -> torch.Tensor:
        if self.settings.segment.method == "paper":
            return cube_cameras().to(self.hardware.device)
        return fit_cameras(self._tensor(surface.points), view_directions(self.settings.segment.views))

    def _group(self, prepared: Prepared, cameras: torch.Tensor, views: Views) -> tuple[np.ndarray, Parts]:
        """The superpoints, which the paper's method cuts further, and their parts."""
        settings, at_once = self.settings.segment, self.hardware.views_at_once
        surface, superpoint, graph = prepared[2:]
        if settings.method == "paper":
            from zerops_label.segment.paper.method import segment_as_published  # torchvision takes a second

            return segment_as_published(self._sam, views, surface, superpoint, settings)
        proposals = propose(self._sam, views, self._tensor(superpoint).long(), graph, settings, at_once)
        return superpoint, find_parts(proposals, graph, camera_directions(cameras), settings)

    def _describe(self, segmentation: Segmentation) -> tuple[SuperpointGraph, Traits]:
        surface, views = self._pictures(segmentation).every()
        self._latest = weakref.ref(segmentation), surface, views
        graph = build_graph(surface, segmentation.superpoint.astype(np.int32))
        return graph, describe(segmentation, graph, views, self._patch_model)

    def _pictures(self, segmentation: Segmentation) -> Pictures:
        drawn = self._latest[1:] if self._latest and self._latest[0]() is segmentation else None
        return Pictures(segmentation, self.settings.naming.views, self.hardware.device, self._render, drawn)

    def _render(self, surface: Surface, cameras: torch.Tensor) -> Views:
        settings = self.settings.segment
        draw = render if settings.shading else render_flat
        discs = pytorch3d_discs() if settings.renderer == "pytorch3d" else None
        return draw(surface, cameras, settings.image_size, self.hardware.views_at_once, discs)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        """A copy, since MKL's rounding can follow an array's alignment, which NumPy leaves to chance."""
        return torch.tensor(array, device=self.hardware.device)

    @cached_property
    def _sam(self) -> MaskModel:
        with self.timer.stage("load models"):
            from zerops_label.models.sam import load_sam

            settings = self.settings.segment
            return load_sam(
                settings.sam, settings.sam_size, self.hardware, self.timer, exact=settings.method == "paper"
            )

    @cached_property
    def _patch_model(self) -> PatchModel:
        with self.timer.stage("load models"):
            from zerops_label.models.dinov2 import Dinov2

            return Dinov2(self.settings.examples.model, self.hardware)

    @cached_property
    def _namer(self) -> Namer:
        with self.timer.stage("load models"):
            return load_namer(self.settings.naming, self.hardware)
