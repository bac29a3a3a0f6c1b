"""The benchmarks take too long to run here, but what they are built from must hold."""

from importlib import import_module
from pathlib import Path

from benchmarks.repeated_run import repeat_run
from benchmarks.sweep.rings import Size, write_rings
from tests.made_runs import made_cloud, make_run
from zerops_label.evaluation.labelled_folder import find_labelled_clouds
from zerops_label.runs import RunFolder

CHECKOUT = Path(__file__).parents[1]


def test_every_benchmark_can_be_imported():
    files = [file.relative_to(CHECKOUT) for file in CHECKOUT.glob("benchmarks/**/*.py")]
    assert len([import_module(".".join(file.with_suffix("").parts)) for file in files]) > 20


def test_a_repeated_run_can_be_read(tmp_path):
    repeat_run(
        make_run(tmp_path / "run", [made_cloud(tmp_path, "a", [30, 20], [-1, -1])]), 9, tmp_path / "more"
    )
    more = RunFolder.open(tmp_path / "more")
    assert [len(more.load(entry).instance_seg) for entry in more.done()] == [50] * 9


def test_the_rings_have_the_size_asked_for(tmp_path):
    write_rings(tmp_path / "cloud", Size(points=1200, parts=6))
    write_rings(tmp_path / "mesh", Size(faces=1200, parts=6))
    for kind in ("cloud", "mesh"):
        true = find_labelled_clouds(tmp_path / kind)[0].read()
        assert (len(true.instance), len(set(true.instance))) == (1200, 6)
