import pytest

from zerops_label import NamingSettings, SegmentSettings, UsageError, preset_settings
from zerops_label.runs.recipes import SettingOptions
from zerops_label.settings import PRESETS


@pytest.mark.parametrize(
    "wrong",
    [
        {"points": 200_000},
        {"superpoints": 50_000},
        {"image_size": 500},
        {"views": 0},
        {"prompts": 0},
        {"up": "w"},
        {"renderer": "opengl"},
        {"views": 14, "method": "paper"},
        {"start_views": 21, "method": "paper", "views": 20},
        {"merge_threshold": float("nan"), "method": "paper", "views": 20},
        {"extension": False},
        {"part_cost": 0.1, "method": "paper", "views": 20},
    ],
)
def test_a_setting_out_of_range_is_named(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        SegmentSettings(**wrong)


def test_a_misspelt_option_is_named():
    with pytest.raises(UsageError, match="no option `start_view`"):
        preset_settings("paper").with_options(start_view=2)


def test_an_unknown_route_is_refused():
    with pytest.raises(UsageError, match="route"):
        NamingSettings(route="guess")


@pytest.mark.parametrize(
    "option", [{"start_views": 1}, {"merge_threshold": 0}, {"extension": False}, {"cnvp": False}]
)
def test_an_ablation_changes_one_setting_of_the_paper(option):
    paper = preset_settings("paper")
    before, after = (vars(each.segment) | vars(each.naming) for each in (paper, paper.with_options(**option)))
    assert dict(after.items() - before.items()) == option


@pytest.mark.parametrize("name", PRESETS)
def test_a_run_keeps_its_preset_and_options_when_the_preset_is_named_again(name):
    earlier = SettingOptions(preset=name, up="z").applied_to(None)
    assert earlier.preset == name
    assert SettingOptions(preset=name).applied_to(earlier) == SettingOptions().applied_to(earlier) == earlier
    for other in PRESETS.keys() - {name}:
        assert SettingOptions(preset=other).applied_to(earlier) == preset_settings(other)
