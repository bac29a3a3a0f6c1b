"""Train, val and test by a hash of the shape's id, so that no shape changes sides as a run grows."""

import hashlib
import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from zerops_label.datasets.export_files import SPLITS
from zerops_label.errors import UsageError
from zerops_label.exporters.options import DEFAULT_SPLIT
from zerops_label.runs import RunFolder, ShapeEntry

_SHARE = r" *(\d+\.?\d*|\.\d+)%? *"
_SHARES = re.compile("[/,:]".join([_SHARE] * len(SPLITS)))


def parse_shares(text: str) -> list[float]:
    """Fractions that sum to 1."""
    shares = [float(share) for share in match.groups()] if (match := _SHARES.fullmatch(text)) else []
    if not any(math.isclose(sum(shares), whole) for whole in (1, 10, 100)):
        raise UsageError(
            f"--split is a folder of lists, or the shares of train, val and test like {DEFAULT_SPLIT}, "
            f"which sum to 100. {text!r} is neither."
        )
    return [share / sum(shares) for share in shares]


def place_of(shape_id: str) -> float:
    """Even from 0 up to 1. Changing this would move shapes between users' splits."""
    digest = hashlib.sha256(shape_id.encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def split_by_hash(
    run: RunFolder, entries: Sequence[ShapeEntry], shares: Sequence[float]
) -> tuple[dict[str, str], list[ShapeEntry]]:
    """The split of each id, and the shapes newly moved so that their category has one to train on."""
    borders = list(accumulate(shares[:-1]))
    splits = {entry.id: SPLITS[bisect_right(borders, place_of(entry.id))] for entry in run.shapes()}
    if not shares[0]:
        return splits, []
    trained = set()
    for entry in run.shapes():
        if run.is_kept_for_training(entry):
            splits[entry.id] = "train"
        # One that only awaits new names counts, or a shape that was tested on would take its place.
        if splits[entry.id] == "train" and entry.category not in trained and _was_labelled(run, entry):
            trained.add(entry.category)
    untrained = defaultdict(list)
    for entry in entries:
        if entry.category not in trained:
            untrained[entry.category].append(entry)
    moved = [min(group, key=lambda entry: place_of(entry.id)) for group in untrained.values()]
    return splits | {entry.id: "train" for entry in moved}, moved


def _was_labelled(run: RunFolder, entry: ShapeEntry) -> bool:
    return bool(run.stored(entry).segmentation) or run.is_reviewed(entry) or run.is_kept_for_training(entry)
