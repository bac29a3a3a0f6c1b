import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tests.made_runs import made_cloud, make_run
from zerops_label import PartDataset, UsageError
from zerops_label.exporters import ExportOptions, export_run

PARTS = {"Büro chair": ("arm rest", "座面"), "Table": ("leg", "top")}


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    shapes = [
        made_cloud(folder, f"{category}/{n}", [60, 30, 10], [1, -1, 0], names, category=category, seed=n)
        for category, names in PARTS.items()
        for n in range(8)
    ]
    options = ExportOptions(points=64, split="60/0/40")
    export_run(make_run(folder / "run", shapes), "partnet", folder / "out", options)
    return folder / "out"


def test_the_splits_hold_every_shape_once_with_its_labels(export):
    train, val, test = (PartDataset(export, split) for split in ("train", "val", "test"))
    assert (train.categories, train.part_names, len(val)) == (list(PARTS), PARTS, 0)
    items = [*train, *test]
    assert sorted(item["id"] for item in items) == [f"{name}/{n}" for name in PARTS for n in range(8)]
    for item in items:
        assert item["id"].startswith(train.categories[item["category"]])
        assert np.array_equal(item["semantic"], np.array([1, -1, 0])[item["part"]])
        assert np.array_equal(item["instance"], np.array([0, -1, 1])[item["part"]])
    kinds = {name: (value.dtype, value.shape) for name, value in items[0].items() if torch.is_tensor(value)}
    assert kinds == {
        **dict.fromkeys(["points", "normals", "colours"], (torch.float32, (64, 3))),
        **dict.fromkeys(["semantic", "instance", "part"], (torch.int64, (64,))),
    }


@pytest.mark.filterwarnings("ignore:This (process|DataLoader)")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_several_workers_give_what_one_process_does(export, start):
    dataset = PartDataset(export, points=32)
    wanted = torch.stack([item["points"] for item in dataset])  # read here first, as users do
    loader = DataLoader(dataset, batch_size=2, num_workers=2, multiprocessing_context=start)
    assert torch.equal(torch.cat([batch["points"] for batch in loader]), wanted)
    assert wanted.shape[1] == 32


def test_categories_are_chosen_and_wrong_calls_named(export):
    assert {item["id"].split("/")[0] for item in PartDataset(export, categories=["table"])} == {"Table"}
    with pytest.raises(UsageError, match="has 64 points a shape"):
        PartDataset(export, points=65)[0]
    with pytest.raises(UsageError, match="one of train, val, test"):
        PartDataset(export, "validation")
    with pytest.raises(UsageError, match="--format partnet"):
        PartDataset(export.parent)
