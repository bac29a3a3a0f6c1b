"""A task's 3D view: the report's renderer and one shape, as a page that needs no server.

Label Studio has no 3D tag, but its Pdf tag embeds any document. A data: URL gives the page an origin of
its own, with no access to the reviewer's session.
"""

import json
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from zerops_label.labels import LabelledShape
from zerops_label.report.palette import NO_PART_COLOUR, PALETTE
from zerops_label.report.shape_data import shape_data
from zerops_label.review.form import page_file

_POINTS = 10_000  # each costs every task eleven bytes
_REPORT_SCRIPTS = ("dom.js", "normals.js", "shapes.js", "render.js", "orbit.js")


def turntable(shape: LabelledShape) -> str:
    palette = PALETTE[: max(len(shape.instance_score), len(shape.part_names))].tolist()
    data = shape_data(shape, _POINTS)
    points = data.pop("points")
    facts = json.dumps([{"palette": palette, "unnamedColour": NO_PART_COLOUR}, data]).replace("<", r"\u003c")
    head, scripts = _fixed_pieces()
    # Base64 needs no quoting, and is most of the page.
    variables = f"{_quoted(f'const [RUN, SHAPE] = {facts};')}SHAPE.points='{points}';"
    return f"data:text/html;charset=utf-8,{head}<script>{variables}{scripts}</script>"


@cache
def _fixed_pieces() -> tuple[str, str]:
    page = files("zerops_label.report") / "page"
    scripts = [*((page / name).read_text("utf-8") for name in _REPORT_SCRIPTS), page_file("turntable.js")]
    return _quoted(page_file("turntable.html")), _quoted("\n".join(scripts))


def _quoted(text: str) -> str:
    return quote(text, safe=" !$&'()*+,/:;=?@[]{}|<>")
