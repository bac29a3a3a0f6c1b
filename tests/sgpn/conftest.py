import pytest

from benchmarks.true_labels import true_run
from tests.made_runs import made_cloud, make_run
from zerops_label.examples import write_chairs
from zerops_label.exporters import ExportOptions, export_run
from zerops_label.sgpn.training import schedule


@pytest.fixture
def short_epochs(monkeypatch):
    monkeypatch.setattr(schedule, "_LEAST_EPOCH", 8)


@pytest.fixture
def blobs(tmp_path):
    """A run of two categories. No shape has an arm, the mug has no validation shape, and one is reviewed."""
    names = ["seat", "leg", "arm"]
    shapes = [
        made_cloud(
            tmp_path,
            f"Chair/{n}",
            [300, 200, 200, 100],
            [0, 1, -1, -1],
            names,
            seed=n,
            scores=[0.9, 0.2, 0.5, 0.4],
        )
        for n in range(3)
    ]
    shapes.append(made_cloud(tmp_path, "Mug/0", [500, 300], [-1, 0], ["<b>grip</b> é"], category="Tea mug"))
    run = make_run(tmp_path / "run", shapes)
    run.add_review(run.shapes()[0], shapes[0].result)
    return type(run).open(run.location)


@pytest.fixture
def export(blobs, tmp_path):
    (tmp_path / "train.txt").write_text("Chair/0\nChair/1\nMug/0")
    (tmp_path / "val.txt").write_text("Chair/2")
    export_run(blobs, "partnet", tmp_path / "export", ExportOptions(split=str(tmp_path), points=800))
    return tmp_path / "export"


@pytest.fixture(scope="session")
def chairs(tmp_path_factory):
    """Labelled folders of known and of new chairs, and an export of the known ones' true labels."""
    folder = tmp_path_factory.mktemp("chairs")
    write_chairs(folder / "known", range(24))
    write_chairs(folder / "new", range(1000, 1010))
    run = true_run(folder / "known", folder / "true")
    export_run(run, "partnet", folder / "export", ExportOptions(split="85/15/0"))
    return folder
