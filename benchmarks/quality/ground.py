"""What `--remove-ground` takes from objects on a floor, and from objects on none."""

import logging
from pathlib import Path

import numpy as np

from benchmarks.quality.captures import clean, on_a_floor, rotated
from zerops_label.evaluation.labelled_folder import find_labelled_clouds
from zerops_label.shapes.ground import without_ground


def report_ground(data: Path) -> None:
    logging.disable()
    clouds, rng = [each.read().shape for each in find_labelled_clouds(data)], np.random.default_rng(0)
    for capture in (on_a_floor, clean):
        for up in ("y", None):
            floor_left, object_lost = [], []
            for cloud in clouds:
                scan, source = capture(cloud, rng)
                is_gone = np.isnan(without_ground(scan if up else rotated(scan, rng)[0], up).points[:, 0])
                floor_left.append((~is_gone[source < 0]).sum() / max(1, (source < 0).sum()))
                object_lost.append(is_gone[source >= 0].mean())
            print(
                f"{capture.__name__}, {'upright' if up else 'rotated'}: "
                f"{sum(share > 0.001 for share in floor_left)} floors are over 0.1% left. "
                f"{np.count_nonzero(object_lost)} objects lose points: {np.median(object_lost):.1%} "
                f"at the median, and {max(object_lost):.1%} at most"
            )
