import pytest

from zerops_label import NamingSettings, SegmentSettings, UsageError


@pytest.mark.parametrize(
    "wrong",
    [
        {"points": 200_000},
        {"superpoints": 50_000},
        {"image_size": 500},
        {"views": 0},
        {"prompts": 0},
        {"up": "w"},
    ],
)
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        SegmentSettings(**wrong)


def test_an_unknown_route_is_refused():
    with pytest.raises(UsageError, match="route"):
        NamingSettings(route="guess")
