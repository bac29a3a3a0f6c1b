"""How likely each group is to be a whole part.

A part is found by many views, with masks that SAM is sure of. It joins the rest along a short border, in a
hollow, at a step or at a change of colour; a border along a ridge only sets off one face of a box.
"""

import numpy as np
from scipy.special import expit

from zerops_label.segment.evidence import Evidence

# Of a logistic model, the same for every category. `benchmarks.quality weights` fits them.
WEIGHTS = {
    "agreement": 4.84,
    "quality": 2.12,
    "exposure": 0.82,
    "ridge": -2.13,
    "parting": 1.36,
    "step": 2.77,
    "masked": -0.98,
    "inner creases": 2.77,
    "cohesion": 2.25,
    "constant": -10.41,
}
_MOST_OF_THE_SHAPE, _MUCH_OF_THE_SHAPE = 0.7, 0.3


def terms(evidence: Evidence) -> dict[str, np.ndarray]:
    return {
        "agreement": evidence.agreement,
        "quality": evidence.quality,
        "exposure": evidence.exposure,
        **{sign: evidence.along_border[sign] for sign in ("ridge", "parting", "step", "masked")},
        "inner creases": evidence.within["crease"],
        "cohesion": evidence.cohesion,
        "constant": np.ones_like(evidence.share),
    }


def likelihood(evidence: Evidence) -> np.ndarray:
    """[G] in 0..1. The body is whatever the parts leave, so a group of most of the shape gets none."""
    odds = sum(WEIGHTS[name] * term for name, term in terms(evidence).items())
    return expit(odds) * ramp(evidence.share, _MOST_OF_THE_SHAPE, _MUCH_OF_THE_SHAPE)


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """0 at `zero` and 1 at `one`, and level beyond them."""
    return ((values - zero) / (one - zero)).clip(0, 1)
