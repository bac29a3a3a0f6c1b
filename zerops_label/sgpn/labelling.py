"""Cuts a shape into named parts with a trained model, in place of the views and SAM."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from scipy.spatial import KDTree

from zerops_label.errors import UsageError
from zerops_label.labels import Naming, Segmentation
from zerops_label.models.batches import spread
from zerops_label.models.hardware import Hardware
from zerops_label.settings import MOST_SUPERPOINTS, SegmentSettings
from zerops_label.sgpn.cloud import Cloud, make_cloud
from zerops_label.sgpn.nearest import nearest
from zerops_label.sgpn.network import Sgpn
from zerops_label.sgpn.prediction import find_parts, predict
from zerops_label.sgpn.stored import CARD, WEIGHTS, StoredModel
from zerops_label.shapes.sampling import Sample, sample_shape
from zerops_label.shapes.shape import Mesh, Shape
from zerops_label.shapes.transfer import input_superpoints, without_empty_parts
from zerops_label.timing import StageTimer
from zerops_label.views.cameras import fit_cameras, view_directions

_COLOUR_STEP = 8  # how many times the usual way to a centre a channel's whole range counts for
_CANDIDATES = 6
_SEED = 1  # not the export's, or a shape that was trained on would be asked about the very same points


class PreparedCloud(NamedTuple):
    """The points that the network is asked about are the superpoints' centres."""

    shape: Shape
    sample: Sample
    cloud: Cloud[np.ndarray]
    superpoint: np.ndarray


class TrainedLabeller:
    def __init__(
        self, model: StoredModel, settings: SegmentSettings, hardware: Hardware, timer: StageTimer
    ) -> None:
        self._model, self._settings, self._hardware, self._timer = model, settings, hardware, timer
        self._network = _load_network(model).to(hardware.device)

    def prepare(self, shape: Shape, category: str) -> PreparedCloud:
        number = self._model.number_of(category)
        sample = sample_shape(shape, self._settings.points, self._settings.up)
        points = sample.points.astype(np.float32)
        # More than it was trained on, so that a button has enough points to be a group.
        count = min(len(points), 2 * self._model.points, MOST_SUPERPOINTS)
        asked = np.random.default_rng(_SEED).choice(len(points), count, replace=False)
        jobs: list[Callable[[], Any]] = [
            partial(make_cloud, points[asked], sample.colours[asked], number),
            partial(_nearest_alike, points, sample.colours, asked),
        ]
        return PreparedCloud(shape, sample, *spread(lambda job: job(), jobs))

    def segment(self, prepared: PreparedCloud) -> Segmentation:
        shape, sample, cloud, superpoint = prepared
        with self._timer.stage("network"):
            prediction = predict(self._network, cloud, self._hardware)
        with self._timer.stage("group"):
            part, part_class, score = find_parts(prediction, self._model.categories[cloud.category])
        with self._timer.stage("transfer"):
            centres, part, parts = (
                cloud.queries[:, :3],
                part.astype(np.int16),
                np.arange(len(score), dtype=np.int16),
            )
            tree = KDTree(centres, balanced_tree=False, compact_nodes=False)
            segmentation = Segmentation(
                **vars(sample),
                superpoint=superpoint,
                is_mesh=isinstance(shape, Mesh),
                input_superpoint=input_superpoints(
                    shape, sample, superpoint, part[None], lambda at: tree.query(at)[1]
                ),
                seen=np.ones(len(part), bool),
                # The report and a review look through these.
                cameras=fit_cameras(torch.tensor(centres), view_directions(self._settings.views)).numpy(),
                groups=part == parts[:, None],
                group_score=score,
                superpoint_part=part,
                part_group=parts,
                up_is_known=bool(self._settings.up or shape.up),
                group_name=(part_class - 1).astype(np.int16),
            )
            return without_empty_parts(segmentation)

    def name(self, segmentation: Segmentation, category: str) -> Naming:
        names = self._model.categories[self._model.number_of(category)].part_names
        return Naming(names, segmentation.group_name[segmentation.part_group], segmentation.part_score)


def _nearest_alike(points: np.ndarray, colours: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """[W] int16, each point's superpoint. Minding colour keeps a border sharper than the centres' spacing."""
    distances, found = (each[:, 0] for each in nearest(points[asked], points, 1))
    colours = colours.astype(np.float32) * np.float32(_COLOUR_STEP * np.sqrt(distances.mean()) / 255)
    gap = colours[asked].take(found, axis=0) - colours
    unlike = np.flatnonzero(np.einsum("ij,ij->i", gap, gap) > distances.mean())
    distances, others = nearest(points[asked], points[unlike], _CANDIDATES)
    gaps = colours[asked].take(others, axis=0) - colours[unlike, None]
    best = (distances + np.einsum("ijk,ijk->ij", gaps, gaps)).argmin(axis=1)
    found[unlike] = others[np.arange(len(unlike)), best]
    found[asked] = np.arange(len(asked))  # 0 and -0 make distinct points at one place
    return found.astype(np.int16)


def _load_network(model: StoredModel) -> Sgpn:
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use
        network = Sgpn(model.backbone, [len(category.part_names) for category in model.categories])
    try:
        network.load_state_dict(safetensors.torch.load(model.weights))
    except (SafetensorError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].strip()[:200]
        raise UsageError(f"In {model.location}, {WEIGHTS} does not fit {CARD}: {cause}") from error
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise UsageError(f"In {model.location}, {WEIGHTS} holds numbers that are not finite.")
    return network
