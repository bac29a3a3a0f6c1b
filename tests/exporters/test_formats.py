import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import example, given
from hypothesis import strategies as st

from tests.made_runs import Made, labelled, make_run
from zerops_label.errors import UsageError
from zerops_label.examples import write_examples
from zerops_label.exporters import export_run
from zerops_label.report.palette import NO_PART_COLOUR, PALETTE, part_colours
from zerops_label.shapes.readers import read_shape

INSTANCE = [1, 0, 2, -1, 1]
SEMANTIC = [-1, 1, 0, -1, -1]
POINTS = np.array([[0.1, 0, 0], [1, 0.2, 0], [0, 1, 0.3], [np.nan, 0, 0], [1, 1, 1]])


def cloud(folder, shape_id="cloud", points=POINTS, names=("leg", "座面")):
    np.save(folder / f"{shape_id}.npy", points)
    result = labelled(INSTANCE, [1, -1, 0], names, scores=[0.5, 0.25, 1], filled=np.array([0, 0, 1, 0, 0]))
    return Made(shape_id, result, path=folder / f"{shape_id}.npy")


def exported(folder, shape, format):
    summary = export_run(make_run(folder / "run", [shape]), format, folder / "out")
    assert (summary.written, summary.failures) == (1, [])
    return folder / "out" / f"{shape.id}.{format}"


def ply_rows(path, element):
    """As a reader that is not ours sees them."""
    with path.open("rb") as file:
        return trimesh.exchange.ply.load_ply(file)["metadata"]["_ply_raw"][element]["data"]


def test_npz_holds_plain_arrays_and_needs_no_source(tmp_path):
    shape = cloud(tmp_path)
    shape.path.unlink()
    with np.load(exported(tmp_path, shape, "npz"), allow_pickle=False) as arrays:
        assert {name: (array.dtype.str, array.tolist()) for name, array in arrays.items()} == {
            "semantic_seg": ("<i4", SEMANTIC),
            "instance_seg": ("<i4", INSTANCE),
            "instance_score": ("<f4", [0.5, 0.25, 1]),
            "filled_in": ("|b1", [False, False, True, False, False]),
            "part_names": ("<U3", ["leg", "座面"]),
        }


@pytest.mark.parametrize(
    "points", [POINTS.astype(np.float32), POINTS + 5_412_345.678], ids=["float", "survey"]
)
def test_ply_keeps_a_clouds_frame_precision_and_order(tmp_path, points):
    rows = ply_rows(exported(tmp_path, cloud(tmp_path, points=points), "ply"), "vertex")
    np.testing.assert_array_equal(np.stack([rows[axis] for axis in "xyz"], axis=1), points, strict=True)
    assert (rows["instance"].tolist(), rows["semantic"].tolist()) == (INSTANCE, SEMANTIC)
    colours = np.stack([rows[channel] for channel in ("red", "green", "blue")], axis=1)
    assert np.array_equal(colours, [PALETTE[1], PALETTE[0], PALETTE[2], NO_PART_COLOUR, PALETTE[1]])


def test_ply_labels_a_meshs_triangles_in_order(tmp_path):
    source = write_examples(tmp_path / "examples").parent / "Chair" / "armchair.glb"
    mesh = read_shape(source)
    triangles = mesh.vertices[mesh.faces]
    instance = (triangles[:, :, 1].mean(axis=1) > 0.4).astype(int)
    path = exported(
        tmp_path, Made("chair", labelled(instance, [0, -1], ["leg"], is_mesh=True), path=source), "ply"
    )
    written, ours = trimesh.load(path, process=False), read_shape(path)
    assert np.array_equal(written.triangles, triangles)
    assert np.array_equal(ours.vertices[ours.faces], triangles)
    assert np.array_equal(written.visual.face_colors[:, :3], PALETTE[instance])
    assert np.array_equal(ply_rows(path, "face")["semantic"], -instance)


@given(st.lists(st.text(min_size=1), min_size=2, max_size=4, unique=True))
@example(["a\nend_header\nb", 'the end_header "x" \\', "TextureFile a.png", "\texturefile", "Ручка 🚪"])
def test_any_part_names_survive_in_a_ply_header(names):
    with tempfile.TemporaryDirectory() as folder:
        path = exported(Path(folder), cloud(Path(folder), names=names), "ply")
        header = path.read_bytes().split(b"end_header")[0].decode("ascii")
        comments = [
            line.split(" ", 3) for line in header.splitlines() if line.startswith("comment semantic ")
        ]
        assert [(int(number), json.loads(name)) for *_, number, name in comments] == list(enumerate(names))
        assert "texturefile" not in header.lower()
        assert ply_rows(path, "vertex")["instance"].tolist() == INSTANCE


def test_a_missing_or_changed_source_fails_alone_and_a_touched_one_does_not(tmp_path):
    shapes = [cloud(tmp_path, name) for name in ("changed", "missing", "touched")]
    run = make_run(tmp_path / "run", shapes)
    np.save(shapes[0].path, POINTS[::-1])
    os.utime(shapes[0].path, (1, 1))
    shapes[1].path.unlink()
    os.utime(shapes[2].path, (1, 1))
    summary = export_run(run, "ply", tmp_path / "out")
    causes = dict(summary.failures)
    assert summary.written == 1
    assert causes["changed"].startswith(f"{shapes[0].path} has changed")
    assert causes["missing"].startswith(f"{shapes[1].path} is missing")
    assert [path.name for path in (tmp_path / "out").glob("*.ply")] == ["touched.ply"]


def test_a_source_that_goes_missing_does_not_cost_its_current_export(tmp_path):
    shape = cloud(tmp_path)
    run = make_run(tmp_path / "run", [shape])
    export_run(run, "ply", tmp_path / "out")
    renamed = make_run(tmp_path / "renamed", [cloud(tmp_path, names=("arm", "back"))])
    shape.path.unlink()
    earlier = (tmp_path / "out" / "cloud.ply").read_bytes()
    assert "from the earlier export" in export_run(run, "ply", tmp_path / "out").notes[-1]
    assert (tmp_path / "out" / "cloud.ply").read_bytes() == earlier
    with pytest.raises(UsageError, match=r"1 failed, such as cloud: .* is missing"):
        export_run(renamed, "ply", tmp_path / "out")
    assert (tmp_path / "out" / "cloud.ply").read_bytes() == earlier


def test_256_parts_have_256_colours():
    colours = part_colours(np.arange(-1, 600))
    assert len(np.unique(colours[:257], axis=0)) == 257
    assert np.array_equal(colours[257], PALETTE[0])
