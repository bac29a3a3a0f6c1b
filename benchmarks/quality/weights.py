"""Fits the weights of `segment/score.py` on each half of the categories, and checks them on the other."""

from collections import Counter
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from benchmarks.quality.cases import Case, average_iou, halves
from zerops_label import SegmentSettings
from zerops_label.segment import fast, score

_USELESS_IOU = 0.3
_UNNAMED_WORTH = 0.3  # of a true part that has no name
_RIDGE = 1e-4


def worth_of(case: Case, members: csr_array) -> np.ndarray:
    """[G] in 0..1: what the likelihood of each group should be."""
    named, leaf = (
        score.ramp(case.iou(members, truth).max(axis=0), _USELESS_IOU, 1) ** 2
        for truth in (case.parts, case.leaves)
    )
    return np.maximum(named, _UNNAMED_WORTH * leaf)


def report_weights(cases: list[Case], settings: SegmentSettings) -> None:
    shapes, rows = Counter(case.category for case in cases), []
    for case in cases:
        members, evidence, _ = fast.find_candidates(case.proposals, case.graph, case.directions, settings)
        terms = np.column_stack([score.terms(evidence)[name] for name in score.WEIGHTS])
        say = (evidence.share < 0.9) / np.sqrt(shapes[case.category] * len(case.parts))
        rows.append(np.column_stack([terms, worth_of(case, members), say]))

    def fitted(among: np.ndarray) -> dict[str, float]:
        table = np.concatenate([rows[at] for at in np.flatnonzero(among)]).astype(float)
        weights = _logistic(table[:, :-2], table[:, -2], table[:, -1] / table[:, -1].sum())
        return dict(zip(score.WEIGHTS, weights.round(2).tolist(), strict=True))

    def result(case: Case, weights: dict[str, float]) -> np.ndarray:
        with patch.dict(score.WEIGHTS, weights):
            return case.result(settings)

    half = halves(cases)
    on_all, on_the_other = fitted(half >= 0), [fitted(half != each) for each in (0, 1)]
    print(on_all)
    print(average_iou(cases, [result(case, on_all) for case in cases]), "fitted on all")
    held_out = [result(case, on_the_other[each]) for case, each in zip(cases, half, strict=True)]
    print(average_iou(cases, held_out), "fitted on the other half")


def _logistic(terms: np.ndarray, wanted: np.ndarray, say: np.ndarray) -> np.ndarray:
    """Newton's method. The last term is the constant."""
    penalty, weights = np.diag(_RIDGE * terms.var(axis=0)), np.zeros(terms.shape[1])
    for _ in range(20):
        given = expit(terms @ weights)
        curvature = (terms.T * say * given * (1 - given)) @ terms + penalty
        weights += np.linalg.solve(curvature, terms.T @ (say * (wanted - given)) - penalty @ weights)
    return weights
