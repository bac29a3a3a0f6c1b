import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.errors import UsageError
from zerops_label.inputs import clean_part_names, parse_parts, parts_for, read_parts_file


@pytest.mark.parametrize(
    "text",
    [
        "Seat,back rest,腿",
        "\ufeff Seat , back  rest,,seat,腿,",
        "Seat;back rest\r\n腿",
        '["Seat", "back rest", "腿"]',
    ],
)
def test_names_as_people_type_them(text):
    assert parse_parts(text) == ("Seat", "back rest", "腿")


def test_no_names():
    assert parse_parts(" ") == ()
    with pytest.raises(UsageError, match="no part name"):
        parse_parts(",,")


@given(st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=8)))
def test_cleaning_twice_changes_nothing(names):
    cleaned = clean_part_names(names)
    assert clean_part_names([*cleaned, *names]) == cleaned


def test_parts_file(write):
    table = read_parts_file(
        write("parts.json", '\ufeff{" Chair": ["seat", "Seat ", "a/b"], "Lamp": "shade, base", "Box": []}')
    )
    assert table == {"Chair": ("seat", "a/b"), "Lamp": ("shade", "base"), "Box": ()}
    assert [parts_for(category, table) for category in ("CHAIR ", "box", "Table")] == [
        ("seat", "a/b"),
        (),
        None,
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not UTF-8 JSON"),
        ('["seat"]', "each category's part names"),
        ('{"Chair": ["seat", 3]}', "'Chair': A part name is text"),
        ('{"Chair": {"seat": 1}}', "list of part names"),
        ('{"Chair": ["seat"], "chair": ["leg"]}', "listed twice"),
        ('{"Chair": ["\\u001b[1mseat"]}', "not text"),
    ],
)
def test_a_wrong_parts_file(write, content, cause):
    with pytest.raises(UsageError, match=f"parts.json.*{cause}"):
        read_parts_file(write("parts.json", content))


def test_a_missing_parts_file(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        read_parts_file(tmp_path / "parts.json")
