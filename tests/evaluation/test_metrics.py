"""The metrics on cases worked out on paper, and against a plain version that follows their definitions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.evaluation.metrics import Scorer, average_precision

NAMES = ("leg", "seat")


def labels(text):
    """One character a point: a digit is its label and a dot is none."""
    return np.array([-1 if character == "." else int(character) for character in text])


def shape(true_semantic, true_instance, semantic, instance, scores=(1.0,) * 10):
    return (*map(labels, (true_semantic, true_instance, semantic, instance)), np.array(scores))


def score(*shapes, names=NAMES):
    scorer = Scorer()
    for number, arrays in enumerate(shapes):
        scorer.add(f"shape{number}", "Chair", names, *arrays)
    return scorer.scores()


def metrics(scores):
    return scores.average_iou, scores.miou, scores.map50


def test_perfect_labels_score_100():
    assert metrics(score(shape("000011..", "001122..", "000011..", "33110022"))) == (100, 100, 100)


def test_miou_averages_over_shapes_then_over_parts():
    first = shape("000011", "000011", "001111", "001111")  # leg 2/4, seat 2/4
    second = shape("0000..", "0000..", "000011", "000011")  # leg 1; the absent seat adds no term
    assert score(first, second).miou == pytest.approx((75 + 50) / 2)


def test_predicting_onto_unlabelled_points_enlarges_the_union():
    assert metrics(score(shape("000.", "000.", "0000", "0000"))) == (75, 75, 100)


def test_a_part_absent_from_the_category_is_left_out():
    assert metrics(score(shape("00..", "00..", "0011", "0011"))) == (100, 100, 100)


def test_average_iou_pools_instances_and_lets_one_segment_serve_many():
    first = shape("000000", "001122", "......", "000000")  # three instances at 1/3
    second = shape("00", "00", "..", "00")
    assert score(first, second).average_iou == pytest.approx(100 * (1 / 3 * 3 + 1) / 4)


def test_a_gap_in_the_true_ids_counts_as_zero_in_average_iou_alone():
    assert metrics(score(shape("0000", "0022", "0000", "0011"))) == pytest.approx((200 / 3, 100, 100))


def test_unlabelled_points_are_no_segment():
    assert metrics(score(shape("00", "00", "..", ".."))) == (0, 0, 0)


def test_an_iou_of_exactly_one_half_is_a_miss():
    assert score(shape("00..", "00..", "0000", "0000")).map50 == pytest.approx(100 / 101)


def test_a_hit_needs_the_right_name():
    assert score(shape("0011", "0011", "1100", "0011")).map50 == pytest.approx(100 / 101)


def test_map_ranks_by_confidence():
    def with_scores(*scores):
        return score(shape("0000..", "0011..", "000000", "001122", scores)).map50

    assert with_scores(0.9, 0.8, 0.1) == 100
    assert with_scores(0.9, 0.1, 0.8) == pytest.approx(100 * (51 + 50 * 2 / 3) / 101)
    assert with_scores(0.1, 0.8, 0.9) == pytest.approx(100 * (1 + 100 * 2 / 3) / 101)


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_ties_go_by_shape_id_whatever_the_order_of_adding(order):
    shapes = {"a": shape("0...", "0...", ".000", "1000"), "b": shape("00", "00", "00", "00")}
    scorer = Scorer()
    for shape_id in order:
        scorer.add(shape_id, "Chair", NAMES, *shapes[shape_id])
    assert scorer.scores().map50 == pytest.approx(100 * (1 + 50 / 2) / 101)  # a miss, then a hit


def test_a_shape_with_no_true_instance_is_skipped_with_its_predictions():
    assert score(shape("..", "..", "00", "00"), shape("00", "00", "00", "00", [0.1])).map50 == 100


def test_recall_reaches_a_step_exactly():
    assert average_precision(np.ones(7, bool), 20) == pytest.approx(36 / 101)


def test_categories_weigh_the_same_and_no_names_leaves_average_iou():
    scorer = Scorer()
    for number in range(3):
        scorer.add(f"chair{number}", "Chair", NAMES, *shape("00", "00", "00", "00"))
    scorer.add("mug", "Mug", (), *shape("0.", "0.", "..", "00"))
    assert scorer.scores().as_json() == {
        "average_iou": 75,
        "miou": 100,
        "map50": 100,
        "shapes": 4,
        "categories": {
            "Chair": {"average_iou": 100, "miou": 100, "map50": 100, "shapes": 3},
            "Mug": {"average_iou": 50, "miou": None, "map50": None, "shapes": 1},
        },
        "sizes": [
            *({"size": size, "parts": 0, "recall": None} for size in ("under 0.1%", "0.1-1%", "1-10%")),
            {"size": "10% or more", "parts": 4, "recall": 75},
        ],
        "left_out": [],
        "notes": [],
    }


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match=r"shape0.*\(2,\).*\(3,\)"):
        score(shape("00", "00", "000", "000"))


def iou(first, second):
    return Fraction(int((first & second).sum()), int((first | second).sum()))


def mean(values):
    return float(100 * sum(values) / len(values)) if values else None


def plain_ap(shapes, part):
    ranked, true_count = [], 0
    for number, (true_semantic, true_instance, semantic, instance, scores) in enumerate(shapes):
        if true_instance.max() < 0:
            continue
        masks = [true_instance == each for each in set(true_instance) - {-1}]
        unmatched = [mask for mask in masks if true_semantic[mask][0] == part]
        true_count += len(unmatched)
        for each in sorted(set(instance) - {-1}, key=lambda each: -scores[each]):
            if semantic[instance == each][0] == part:
                overlaps = [iou(mask, instance == each) for mask in unmatched]
                hit = max(overlaps, default=0) > 0.5
                if hit:
                    unmatched.pop(overlaps.index(max(overlaps)))
                ranked.append((-scores[each], number, each, hit))
    if not (true_count and ranked):
        return 0 if true_count else None
    curve, found = [(0, 1)], 0
    for count, (*_, hit) in enumerate(sorted(ranked), 1):
        found += hit
        curve.append((Fraction(found, true_count), found / count))
    return sum(max((p for r, p in curve if r >= Fraction(t, 100)), default=0) for t in range(101)) / 101


def plain_metrics(shapes):
    best, part_ious = [], {}
    for true_semantic, true_instance, semantic, instance, _ in shapes:
        for each in range(true_instance.max() + 1):
            best.append(
                max((iou(true_instance == each, instance == p) for p in set(instance) - {-1}), default=0)
            )
        for part in set(true_semantic) - {-1}:
            part_ious.setdefault(part, []).append(iou(true_semantic == part, semantic == part))
    aps = [ap for part in range(len(NAMES)) if (ap := plain_ap(shapes, part)) is not None]
    return mean(best), mean([sum(ious) / len(ious) for ious in part_ious.values()]), mean(aps)


@given(st.integers(0, 2**32 - 1))
def test_equal_to_the_plain_version(seed):
    random = np.random.default_rng(seed)
    shapes = []
    for _ in range(random.integers(1, 6)):
        true_instance = random.integers(-1, random.integers(0, 6), 24)
        instance = np.where(random.random(24) < 0.7, true_instance, random.integers(-1, 6, 24))
        classes = random.integers(-1, 2, 7)
        semantic = np.where(random.random(24) < 0.8, classes[instance], random.integers(-1, 2, 24))
        shapes.append(
            (classes[true_instance], true_instance, semantic, instance, random.integers(0, 3, 6) / 2)
        )
    assert metrics(score(*shapes)) == pytest.approx(plain_metrics(shapes))


def test_recall_is_counted_by_the_true_parts_share_of_the_shape():
    true = np.repeat([0, 1, 2, 3, -1], [1, 2, 19, 200, 1778])
    found = np.repeat([0, 1, 2, 3], [1, 21, 200, 1778])
    sizes = score((true * 0, true, found * 0, found, np.ones(4))).sizes
    assert [(each.parts, each.recall) for each in sizes] == [(1, 100), (2, 50), (0, None), (1, 100)]
