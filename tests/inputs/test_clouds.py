import struct

import h5py
import laspy
import lzf
import numpy as np
import pytest

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers import read_shape, shape_from_arrays

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.normal(size=(50, 3)).astype(np.float32)
XYZ[3], XYZ[5] = np.nan, XYZ[4]
RGB = RANDOM.integers(0, 256, (50, 3)).astype(np.uint8)
PACKED = (RGB @ [65536, 256, 1]).astype(np.uint32)
SURVEY = np.round(RANDOM.uniform(0, 9, (50, 3)) + np.array([665187, 5648349, 241]), 3)


def assert_is_the_cloud(cloud):
    np.testing.assert_array_equal(cloud.points.astype(np.float32), XYZ)
    np.testing.assert_array_equal(cloud.colours, RGB)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize(
    ("kind", "dtype", "scale"), [("uchar", "u1", 1), ("ushort", "u2", 257), ("float", "f4", 1 / 255)]
)
def test_binary_ply(read, order, kind, dtype, scale):
    mark = "<" if order == "little" else ">"
    rows = np.zeros(50, [("xyz", f"{mark}f4", 3), ("intensity", f"{mark}f8"), ("rgb", mark + dtype, 3)])
    rows["xyz"], rows["rgb"] = XYZ, RGB.astype(float) * scale
    fields = [
        *(f"float {axis}" for axis in "xyz"),
        "double intensity",
        *(f"{kind} {c}" for c in ("red", "green", "blue")),
    ]
    header = f"ply\r\nformat binary_{order}_endian 1.0\r\nelement vertex 50\r\n"
    header += "".join(f"property {field}\r\n" for field in fields) + "end_header\r\n"
    assert_is_the_cloud(read("a.PLY", header.encode() + rows.tobytes()))


def test_text_ply_keeps_survey_coordinates_that_it_calls_float(read):
    header = "ply\nformat ascii 1.0\nelement vertex 1\n" + "".join(
        f"property float {axis}\n" for axis in "xyz"
    )
    cloud = read("a.ply", header + "end_header\n665187.522077 5648349.895035 241.767693\n")
    assert cloud.points.tolist() == [[665187.522077, 5648349.895035, 241.767693]]
    assert cloud.colours is None


def pcd_header(encoding):
    return (
        "# .PCD\nVERSION 0.7\nFIELDS x y z _ rgb _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\nCOUNT 1 1 1 4 1 12\n"
        f"WIDTH 25\nHEIGHT 2\nPOINTS 50\nDATA {encoding}\n"
    ).encode()


def test_binary_pcd_with_padding(read):
    rows = np.zeros(50, [("xyz", "f4", 3), ("a", "u1", 4), ("rgb", "u4"), ("b", "u1", 12)])
    rows["xyz"], rows["rgb"] = XYZ, PACKED | 0xFF000000
    assert_is_the_cloud(read("a.pcd", pcd_header("binary") + rows.tobytes() + bytes(100)))


def test_compressed_pcd(read):
    raw = XYZ.T.tobytes() + PACKED.tobytes()
    packed = lzf.compress(raw, 2 * len(raw))
    sizes = struct.pack("<II", len(packed), len(raw))
    header = b"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 50\n"
    assert_is_the_cloud(read("a.pcd", header + b"DATA binary_compressed\n" + sizes + packed))


def test_an_old_text_pcd_with_tabs_and_blank_lines(read):
    header = "VERSION .5\r\nFIELDS x y z\r\nSIZE 4 4 4\r\nTYPE F F F\r\nPOINTS 2\r\nDATA ascii\r\n"
    cloud = read("a.pcd", header + "665187.522077\t2\t3 \r\n\r\n 4  5 6\r\n")
    assert cloud.points.tolist() == [[665187.522077, 2, 3], [4, 5, 6]]


def test_a_pcd_cut_between_two_points_is_refused(read):
    with pytest.raises(ShapeError, match="truncated"):
        read("a.pcd", pcd_header("binary") + bytes(32 * 49))
    with pytest.raises(ShapeError, match="announces 50 points, and there are 49"):
        read("a.pcd", pcd_header("ascii") + b"1 2 3 4\n" * 49)


@pytest.mark.parametrize("colours", [PACKED, PACKED | 0xFF000000, PACKED.view(np.float32)])
@pytest.mark.parametrize("padding", ["0 0 0 0 ", ""])
def test_text_pcd_prints_packed_colours_either_way(read, colours, padding):
    rows = zip(XYZ.tolist(), colours.tolist(), strict=True)
    body = "".join(f"{x} {y} {z} {padding}{colour} {padding * 3}\n" for (x, y, z), colour in rows)
    assert_is_the_cloud(read("a.pcd", pcd_header("ascii") + body.encode()))


@pytest.mark.parametrize("suffix", ["las", "LAZ"])
@pytest.mark.parametrize("scale", [0, 1, 257])
def test_las(tmp_path, suffix, scale):
    las = laspy.create(point_format=3)
    las.header.scales, las.header.offsets = [0.001] * 3, [665000, 5648000, 0]
    las.x, las.y, las.z = SURVEY.T
    las.red, las.green, las.blue = RGB.T.astype(np.uint16) * scale
    las.write(tmp_path / f"a.{suffix}")
    cloud = read_shape(tmp_path / f"a.{suffix}")
    assert np.abs(cloud.points - SURVEY).max() < 1e-6
    assert cloud.up == "z"
    assert np.array_equal(cloud.colours, RGB) if scale else cloud.colours is None


@pytest.mark.parametrize(
    "array",
    [
        np.hstack([XYZ, RGB / 255]),
        np.hstack([XYZ, RGB]).T,
        np.hstack([XYZ, RGB])[None].astype(">f8"),
        np.rec.fromarrays([*RGB.T, *XYZ.T], names="red,green,blue,X,Y,Z"),
    ],
)
def test_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_is_the_cloud(read_shape(tmp_path / "a.npy"))


def test_npz_by_names(tmp_path):
    np.savez(tmp_path / "a.npz", normals=XYZ, points=XYZ, colors=RGB, notes=np.array({"never": "loaded"}))
    assert_is_the_cloud(read_shape(tmp_path / "a.npz"))
    np.savez(tmp_path / "b.npz", vertices=XYZ, faces=[[0, 1, 2]])
    assert read_shape(tmp_path / "b.npz").faces.tolist() == [[0, 1, 2]]


def test_a_pickle_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array({"points": XYZ}))
    with pytest.raises(ShapeError, match="pickled"):
        read_shape(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["pts", "data"])
def test_a_row_of_hdf5(tmp_path, name):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[name] = np.stack([np.ones((60, 3)), np.pad(XYZ, ((0, 10), (0, 0)))])
        file["rgb"] = np.stack([np.ones((60, 3), np.uint8), np.pad(RGB, ((0, 10), (0, 0)))])
        file["data_num"] = [60, 50]
    assert_is_the_cloud(read_shape(tmp_path / "a.h5", 1))
    for row in (None, 2, -1):
        with pytest.raises(ShapeError, match="holds 2 shapes"):
            read_shape(tmp_path / "a.h5", row)


def test_hdf5_does_not_lead_to_other_files(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["pts"] = XYZ
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["pts"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "pts")
    with pytest.raises(ShapeError, match="stored in this file"):
        read_shape(tmp_path / "a.h5")


@pytest.mark.parametrize(
    "colours", [RGB, RGB / 255, RGB.tolist(), RGB.astype(np.uint16) * 257, np.c_[RGB, RGB[:, 0]]]
)
def test_arrays_in_any_colour_range(colours):
    assert_is_the_cloud(shape_from_arrays(XYZ, colours))


def test_arrays_as_a_mesh(face_colours):
    mesh = shape_from_arrays(XYZ, [[255, 0, 0], [0, 9, 0]], [[0, 1, 2, 4], [6, 7, 8, 9]])
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 2, 4], [6, 7, 8], [6, 8, 9]]
    assert face_colours(mesh) == [[255, 0, 0], [255, 0, 0], [0, 9, 0], [0, 9, 0]]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ([XYZ[:, :2]], r"not \[50, 2\]"),
        ([XYZ[:0]], "no points"),
        ([[[1, 2, 3], [4]]], "must be"),
        ([[["a", "b", "c"]]], "must be"),
        ([XYZ, RGB[:7]], "7 colours for 50 points"),
        ([XYZ, XYZ], "colours run from"),
        ([XYZ, None, [[0, 1, 2], [0, 1, 50]]], "triangle 1 uses a vertex"),
        ([XYZ, None, [[0, 1, -1]]], "triangle 0 uses a vertex"),
        ([XYZ, None, [[0, 1, 2.5]]], "whole number"),
    ],
)
def test_wrong_arrays(arrays, cause):
    with pytest.raises(ShapeError, match=cause):
        shape_from_arrays(*arrays)
