import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.errors import ShapeError
from zerops_label.shapes.readers import read_shape, table, text

POINTS = [[665187.522077, 5648349.895035, -241.5], [1.25, -2.5, 3.0], [1.25, -2.5, 3.0]]
COLOURS = [[117, 73, 49], [0, 128, 255], [200, 190, 180]]
RANDOM = np.random.default_rng(0)
XYZ = RANDOM.normal(size=(200, 3)).round(5)
RGB = RANDOM.integers(0, 256, (200, 3))
NORMALS = XYZ / np.linalg.norm(XYZ, axis=1, keepdims=True)
INTENSITY = RANDOM.integers(0, 4000, (200, 1))
LABELS = RANDOM.integers(1, 5, (200, 1))


def lines(separator, *tables, end="\n"):
    rows = zip(*(np.asarray(each).tolist() for each in tables), strict=True)
    return "".join(separator.join(str(value) for piece in row for value in piece) + end for row in rows)


PLAIN = lines(" ", POINTS, COLOURS)
COMMAS = lines(",", POINTS, COLOURS)
SAVED_AS = {
    "plain": PLAIN,
    "no last line end": PLAIN.strip(),
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "aligned": lines("  \t ", POINTS, COLOURS).replace("\n", " \n  "),
    "tabs": lines("\t", POINTS, COLOURS),
    "comma and space": lines(", ", POINTS, COLOURS),
    "trailing separator": lines(";", POINTS, COLOURS, end=";\n"),
    "decimal commas": lines(";", POINTS, COLOURS).replace(".", ","),
    "decimal commas and spaces": PLAIN.replace(".", ","),
    "quoted decimal commas": '"' + lines('","', POINTS, COLOURS, end='"\n"').replace(".", ",")[:-1],
    "title and header": "Scan 4 of 12, 2024 1 2\n\nX [m],Y [m],Z [m],Red,Green,Blue\nm,m,m,,,\n" + COMMAS,
    "a title that names the axes": "Coordinates x y z in metres and rgb\n" + PLAIN,
    "cloudcompare": "//X Y Z R G B\n3\n" + PLAIN,
    "comments and blank rows": "# made in Köln\n" + COMMAS.replace("\n", "\n\n,,,,,\n// note\n# 1,2,3\n"),
    "columns by name": "name,r,g,b,x,y,z\n" + lines(",", [['"a, b"']] * 3, COLOURS, POINTS),
    "pandas": "0,1,2,3,4,5\n" + COMMAS,
    "pandas with index": ",x,y,z,r,g,b\n" + lines(",", [[0], [1], [2]], POINTS, COLOURS),
    "typeset minus": COMMAS.replace("-", "\N{MINUS SIGN}"),
    "colours 0-1": lines(" ", POINTS, np.divide(COLOURS, 255)),
    "colours 16 bit": lines(" ", POINTS, np.multiply(COLOURS, 257)),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_cloud(read, form):
    cloud = read("扫描 1/a b.CSV", SAVED_AS[form])
    assert cloud.points.tolist() == POINTS
    assert cloud.colours.tolist() == COLOURS


@pytest.mark.parametrize(
    ("extra", "coloured"),
    [
        ([NORMALS], False),
        ([np.abs(NORMALS)], False),
        ([INTENSITY], False),
        ([INTENSITY, NORMALS], False),
        ([INTENSITY, LABELS, LABELS], False),
        ([INTENSITY // 16, LABELS, LABELS], False),
        ([NORMALS, LABELS], False),
        ([NORMALS, RGB], True),
        ([RGB, NORMALS], True),
        ([RGB / 255, NORMALS], True),
        ([INTENSITY, RGB], True),
        ([INTENSITY / 4000, RGB], True),
        ([INTENSITY - 2048, RGB, NORMALS], True),
        ([RGB, INTENSITY], True),
        ([RGB, LABELS], True),
        ([LABELS, RGB], True),
        ([RGB, np.full((200, 1), 255)], True),
        ([RGB, [["leg"]] * 200], True),
    ],
)
def test_unnamed_columns_are_colours_only_when_they_can_be(read, extra, coloured):
    colours = read("a.txt", lines(" ", XYZ, *extra)).colours
    assert np.array_equal(colours, RGB) if coloured else colours is None


def test_named_columns_are_not_guessed_at(read):
    assert read("a.csv", "x,y,z,intensity,range,time\n" + lines(",", XYZ, RGB)).colours is None


def test_a_row_number_is_not_a_coordinate(read):
    assert np.array_equal(read("a.csv", lines(",", np.arange(1, 201)[:, None], XYZ)).points, XYZ)


def test_pts_has_counts_and_intensity_before_colours(read):
    scan = "200\n" + lines(" ", XYZ, INTENSITY // 16, RGB)
    cloud = read("a.pts", scan + scan)
    assert np.array_equal(cloud.points, np.tile(XYZ, (2, 1)))
    assert np.array_equal(cloud.colours, np.tile(RGB, (2, 1)))


@pytest.mark.parametrize("header", ["", "x,y,z\n"])
@pytest.mark.parametrize("missing", ["nan", "NaN", "", "NA", "#N/A", "-1.#IND"])
def test_a_point_with_a_missing_coordinate_keeps_its_place(read, header, missing):
    points = read("a.csv", f"{header}{missing},1.5,2\n3,4,5\n6,7,{missing}\n9,8,7\n1,1,1\n").points
    np.testing.assert_array_equal(points[:3], [[np.nan, 1.5, 2], [3, 4, 5], [6, 7, np.nan]])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", PLAIN + "1.5 2.5", "line 4 has too few"),
        ("a.xyz", PLAIN + "1 2 3 4 5 6 7\n", "line 4 has more"),
        ("a.xyz", PLAIN + "1 two 3 4 5 6\n", "line 4 has 'two'"),
        ("a.csv", "x,y,z,r,g,b\nabout 1,2,3,4,5,6\n" + COMMAS, "line 2 has 'about 1'"),
        ("a.csv", "#DIV/0!,2,3,4,5,6\n" + COMMAS, "line 1 has '#DIV/0!'"),
        ("a.csv", "1.5;2.5;3.5\n1,234;2;3\n", "line 2: .* both points and commas"),
        ("a.csv", "x,y,z\n1,5,2,5,3,5\n", "decimal commas"),
        ("a.csv", 'x,y,z\n"500,001.7","4,200,008.6",5.4\n', "thousands separators"),
        ("a.csv", "x;y;z\n500.001,7;4.200.008,6;5,4\n", "thousands separators"),
        ("a.pts", "5\n" + PLAIN, "announces 5 points, and there are 3"),
        ("a.pts", "900000000\n" + PLAIN, "limit"),
        ("a.txt", "Nothing but words.\n", "not a point cloud"),
        ("a.txt", PLAIN.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(ShapeError, match=f"{name}: .*{cause}"):
        read(name, content)


def test_too_many_lines_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_POINTS", 10)
    with pytest.raises(ShapeError, match="more than the limit of 10 points"):
        read("a.xyz", "1 2 3\n" * 200_000 + "never reached\n")


@given(
    points=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 3), min_size=1, max_size=30),
    separator=st.sampled_from([" ", "\t", ",", ";", "|"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    block=st.integers(1, 200),
)
def test_numbers_come_back_exactly_wherever_blocks_end(tmp_path_factory, points, separator, end, block):
    path = tmp_path_factory.mktemp("table") / "a.xyz"
    path.write_bytes(lines(separator, [(0.5, 0.5, 0.5), *points], end=end).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_BLOCK", block)
        assert np.array_equal(read_shape(path).points[1:], points)
