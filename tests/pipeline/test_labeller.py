"""The Python API, with the real weights."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh

from zerops_label import Labeller, Settings, ShapeError, UsageError
from zerops_label.evaluation.metrics import Scorer, iou_table
from zerops_label.examples import example_clouds
from zerops_label.shapes.shape import Mesh

EXAMPLES = {cloud.category: cloud for cloud in example_clouds()}
CHAIR = EXAMPLES["Chair"]


def scores(*pairs):
    scorer = Scorer()
    for truth, found in pairs:
        labels = (truth.semantic_seg, truth.instance_seg, found.semantic_seg, found.instance_seg)
        scorer.add(truth.category, truth.category, truth.part_names, *labels, found.instance_score)
    return scorer.scores().as_json()


@pytest.fixture(scope="module")
def labeller():
    return Labeller()


@pytest.fixture(scope="module")
def labelled(labeller):
    return {
        name: labeller.label(cloud.points, cloud.part_names, category=name, colours=cloud.colours)
        for name, cloud in EXAMPLES.items()
    }


def test_the_examples_come_out_in_named_parts(labelled):
    found = scores(*((EXAMPLES[name], labelled[name]) for name in EXAMPLES))
    assert found["average_iou"] > 60
    assert found["miou"] > 45


def test_every_point_has_a_part_and_every_part_a_confidence(labelled):
    for shape in labelled.values():
        assert np.unique(shape.instance_seg).tolist() == list(range(len(shape.instance_score)))
        assert ((shape.instance_score > 0) & (shape.instance_score <= 1)).all()
        assert shape.filled_in.mean() < 0.5


def test_the_same_input_gives_the_same_labels(labeller, labelled):
    again = labeller.label(CHAIR.points, CHAIR.part_names, category="Chair", colours=CHAIR.colours)
    assert np.array_equal(again.instance_seg, labelled["Chair"].instance_seg)
    assert np.array_equal(again.instance_score, labelled["Chair"].instance_score)


def test_naming_later_gives_what_naming_at_once_gave(labeller, labelled):
    chair = labelled["Chair"]
    unnamed = labeller.rename(chair, [])
    assert (unnamed.semantic_seg == -1).all()

    labeller.timer.take()
    named = labeller.rename(unnamed, CHAIR.part_names, category="Chair")
    assert labeller.timer.take().keys() == {"name"}
    assert np.array_equal(named.naming.features, chair.naming.features)
    assert named.instance_name == chair.instance_name


def test_the_order_and_case_of_names_do_not_matter(labeller, labelled):
    renamed = labeller.rename(labelled["Chair"], ", ".join(CHAIR.part_names[::-1]).upper(), category="chair")
    assert [name and name.lower() for name in renamed.instance_name] == labelled["Chair"].instance_name


def test_the_detector_route_names_the_same_parts(labelled):
    detector = Labeller(Settings().with_options(detector="google/owlvit-base-patch32"))
    pairs = [(EXAMPLES[name], labelled[name]) for name in ("Chair", "Lamp")]
    found = [
        (truth, detector.rename(detector.rename(shape), truth.part_names, category=truth.category))
        for truth, shape in pairs
    ]
    assert scores(*found)["miou"] > 10


def test_a_grey_z_up_survey_with_gaps_keeps_its_order(labeller):
    points = CHAIR.points[:, [2, 0, 1]].astype(float) * 30 + [500_000, 4_000_000, 200]
    points[[3, 70]] = np.nan
    points[5] = 0  # how some scanners write a missed return
    shape = labeller.label(points, CHAIR.part_names, category="Chair")
    assert np.flatnonzero(shape.instance_seg < 0).tolist() == [3, 70]
    assert scores((CHAIR, shape))["average_iou"] > 50


def test_a_z_up_chair_is_named_as_well_as_an_upright_one(labeller, labelled):
    lying = CHAIR.points[:, [0, 2, 1]] * [1, -1, 1]
    shape = labeller.label(lying, CHAIR.part_names, category="Chair", colours=CHAIR.colours)
    assert set(shape.instance_name) >= set(CHAIR.part_names)
    # It is segmented in other views, and one cushion that goes the other way costs 20.
    assert scores((CHAIR, shape))["miou"] > scores((CHAIR, labelled["Chair"]))["miou"] - 30


def test_a_print_on_a_large_triangle_is_not_a_part(labeller):
    box = trimesh.creation.box()

    def dotted(face, weights):
        return np.where(weights.min(axis=1, keepdims=True) > 0.2, [200, 0, 0], 230).astype(np.uint8)

    shape = labeller.label(Mesh(box.vertices, box.faces, dotted))
    assert np.unique(shape.instance_seg).tolist() == list(range(len(shape.instance_score)))
    assert len(shape.segmentation.groups) > len(shape.instance_score)


def test_a_few_hundred_points_are_enough(labeller):
    shape = labeller.label(CHAIR.points[:400], CHAIR.part_names)
    assert shape.instance_seg.shape == (400,)
    assert shape.instance_seg.min() == 0 < shape.instance_seg.max()


def test_a_mesh_gets_a_label_for_each_triangle(labeller):
    ball, stick = (
        trimesh.creation.icosphere(3),
        trimesh.creation.cylinder(0.25, 3, transform=np.eye(4) + np.eye(4, k=1) * [0, 0, 0, 2.45]),
    )
    mesh = ball + stick
    part = labeller.label(mesh.vertices, faces=mesh.faces).instance_seg
    assert part.shape == (len(mesh.faces),)
    commonest = np.bincount(part[: len(ball.faces)]).argmax()
    assert np.mean(part[: len(ball.faces)] == commonest) > 0.9
    assert np.mean(part[len(ball.faces) :] != commonest) > 0.7


@pytest.mark.parametrize("extent", [(1, 0, 0), (1, 1, 0)])
def test_a_line_or_a_sheet_is_labelled(labeller, extent):
    points = np.random.default_rng(0).random((2000, 3)) * extent
    shape = labeller.label(points, ["end"])
    assert shape.instance_seg.min() == 0
    assert np.isfinite(shape.instance_score).all()


def test_bad_input_names_its_cause(labeller, tmp_path):
    with pytest.raises(ShapeError, match=r"gone\.ply"):
        labeller.label(tmp_path / "gone.ply")
    (tmp_path / "few.xyz").write_text("0 0 0\n1 1 1\n0 1 0\n")
    with pytest.raises(ShapeError, match=r"few\.xyz: it has 3 distinct"):
        labeller.label(tmp_path / "few.xyz")
    with pytest.raises(UsageError, match="go with an array"):
        labeller.label("chair.ply", colours=CHAIR.colours)


def test_the_labeller_needs_no_ray():
    program = "import sys; from zerops_label import Labeller; Labeller(); print('ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_real_objects_come_out_in_named_parts(labeller, shared_data):
    scorer = Scorer()
    for category, number, names in (
        ("Bottle", "3574", ["lid"]),
        ("Cart", "100501", ["wheel"]),
        ("Door", "8877", ["frame", "door", "handle"]),
    ):
        folder = shared_data / "dev" / category / number
        shape, truth = (
            labeller.label(folder / "pc.ply", names, category=category),
            np.load(folder / "label.npz"),
        )
        labels = (truth["semantic_seg"], truth["instance_seg"], shape.semantic_seg, shape.instance_seg)
        scorer.add(number, category, names, *labels, shape.instance_score)
    assert scorer.scores().as_json()["average_iou"] > 65
    assert scorer.scores().as_json()["miou"] > 55


def test_the_ground_under_a_noisy_scan_gets_no_part_and_the_rest_good_ones():
    rng, low = np.random.default_rng(0), CHAIR.points.min(axis=0)
    size = np.linalg.norm(np.ptp(CHAIR.points, axis=0))
    floor = CHAIR.points.mean(axis=0) * [1, 0, 1] + rng.uniform(-0.8, 0.8, (20_000, 3)) * [size, 0, size]
    points = np.vstack([CHAIR.points, floor + low * [0, 1, 0]])
    points += rng.normal(0, 0.002 * size, points.shape)
    part = Labeller(Settings().with_options(remove_ground=True)).label(points).instance_seg
    assert (part[len(CHAIR.points) :] < 0).mean() > 0.999
    assert iou_table(CHAIR.instance_seg, part[: len(CHAIR.points)])[0].max(axis=1).mean() > 0.6
