import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.actors.needs import Needs
from zerops_label.actors.sizing import ActorSize, Machine, Memory, size_actors
from zerops_label.settings import Settings, preset_settings


@pytest.mark.parametrize(
    ("machine", "most", "expected"),
    [
        (Machine(4, 0, 64e9), 100, [ActorSize(1)] * 4),
        (Machine(8, 0, 64e9), 3, [ActorSize(3), ActorSize(3), ActorSize(2)]),
        (Machine(8, 0, 7e9), 100, [ActorSize(4)] * 2),
        (Machine(8, 0, 1e9), 100, [ActorSize(2)]),
        (Machine(12, 2, 64e9), 100, [ActorSize(2, 0.333)] * 6),
        (Machine(12, 2, 64e9), 2, [ActorSize(6, 1)] * 2),
        (Machine(2, 1, 64e9), 100, [ActorSize(1, 0.5)] * 2),
    ],
)
def test_actor_sizes(machine, most, expected):
    assert size_actors(machine, most, Memory(3e9, 0.15e9), per_gpu=3) == expected


def test_larger_models_leave_room_for_fewer_actors(tmp_path):
    for name, size in (("sam.pth", 2.6e8), ("glip.pth", 5e8), ("siglip.pth", 4e9)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(int(size))
    paper = preset_settings("paper").with_options(
        sam=str(tmp_path / "sam.pth"), detector=str(tmp_path / "glip.pth")
    )
    needs = Needs(segments=True, names=True)
    assert needs.memory(Settings()).actor == 3e9
    assert Needs(segments=False, names=True).memory(paper).actor == 3.5e9
    assert needs.memory(Settings().with_options(text_image=str(tmp_path / "siglip.pth"))).actor == 5.4e9
    assert needs.memory(paper).actor == pytest.approx(5.56e9)
    assert [needs.actors_per_gpu(paper, size * 1e9) for size in (4, 16, 80)] == [1, 2, 19]


@given(st.integers(1, 200), st.integers(0, 8), st.floats(0, 1e12), st.integers(1, 300), st.integers(1, 30))
def test_actors_fit_their_machine(cores, gpus, memory, most, per_gpu):
    sizes = size_actors(Machine(cores, gpus, memory), most, Memory(3e9, 0.15e9), per_gpu)
    assert 1 <= len(sizes) <= min(most, max(1, memory / 3e9))
    assert all(size.threads >= 1 for size in sizes) and sum(size.threads for size in sizes) <= cores
    assert not gpus or len(sizes) <= gpus * min(per_gpu, int(1 / sizes[0].gpus))
