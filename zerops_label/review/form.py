"""The labelling config, and the words that it shares with tasks and annotations."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from zerops_label.inputs.parts import fold

PICTURE, OUTLINES, CLICKS = "views", "parts", "add"  # the names of tags in page/config.xml
MODEL_VERSION = "zerops-label"  # a project shows the predictions of one version


def page_file(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def label_of(name: str) -> str:
    """Label Studio would put a field of the task in the place of `$word`. `tidy` drops the blank again."""
    return name.replace("$", "$\u200b")


def no_name_label(names: Sequence[str]) -> str:
    label, taken = "(no name)", set(map(fold, names))
    while label in taken:
        label = f"({label})"
    return label


def polygon_region(points: list[list[float]], label: str) -> dict[str, Any]:
    value = {"points": points, "closed": True, "polygonlabels": [label]}
    return {"type": "polygonlabels", "from_name": OUTLINES, "to_name": PICTURE, "value": value}


def click_region(point: Sequence[float], label: str) -> dict[str, Any]:
    value = {"x": point[0], "y": point[1], "keypointlabels": [label]}
    return {"type": "keypointlabels", "from_name": CLICKS, "to_name": PICTURE, "value": value}
