import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.actors.shards import Shards
from zerops_label.actors.sizing import ActorSize, Machine, actor_memory, size_actors
from zerops_label.settings import Settings, preset_settings


@pytest.mark.parametrize(
    ("machines", "most", "expected"),
    [
        ([Machine(4, 0, 64e9)], 100, [ActorSize(1)] * 4),
        ([Machine(8, 0, 64e9)], 3, [ActorSize(3), ActorSize(3), ActorSize(2)]),
        ([Machine(8, 0, 7e9)], 100, [ActorSize(4)] * 2),
        ([Machine(2, 0, 1e9)], 100, [ActorSize(2)]),
        ([Machine(12, 2, 64e9)], 100, [ActorSize(2, 0.333)] * 6),
        ([Machine(12, 2, 64e9)], 2, [ActorSize(6, 1)] * 2),
        ([Machine(8, 0, 64e9), Machine(2, 1, 64e9)], 100, [ActorSize(1, 0.5)] * 2),
        ([Machine(0, 0, 8e9), Machine(2, 0, 8e9), Machine(2, 0, 8e9)], 2, [ActorSize(2)] * 2),
    ],
)
def test_actor_sizes(machines, most, expected):
    assert size_actors(machines, most) == expected


def test_larger_models_leave_room_for_fewer_actors(tmp_path):
    for name, size in (("sam.pth", 2.6e8), ("glip.pth", 5e8)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(int(size))
    paper = preset_settings("paper").with_options(
        sam=str(tmp_path / "sam.pth"), detector=str(tmp_path / "glip.pth")
    )
    assert actor_memory(Settings(), segments=True, names=True) == 3e9
    assert actor_memory(paper, segments=False, names=True) == 3.5e9
    memory = actor_memory(paper, segments=True, names=True)
    assert memory == pytest.approx(5.56e9)
    assert size_actors([Machine(8, 0, 12e9)], 100, memory) == [ActorSize(4)] * 2
    assert size_actors([Machine(8, 1, 64e9)], 100, 8e9) == [ActorSize(8, 1)]


@given(st.integers(1, 200), st.integers(0, 8), st.floats(0, 1e12), st.integers(1, 300))
def test_actors_fit_their_machine(cores, gpus, memory, most):
    sizes = size_actors([Machine(cores, gpus, memory)], most)
    assert 1 <= len(sizes) <= min(most, max(1, memory / 3e9))
    assert all(size.threads >= 1 for size in sizes) and sum(size.threads for size in sizes) <= cores
    assert not gpus or len(sizes) <= gpus * int(1 / sizes[0].gpus)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=60), st.integers(1, 9), st.integers(1, 4))
def test_every_task_is_taken_once_and_no_actor_idles_while_one_waits(costs, count, actors):
    shards, taken, clocks = Shards(range(len(costs)), count), [], [0] * actors
    while (task := shards.take(actor := clocks.index(min(clocks)))) is not None:
        taken.append(task)
        clocks[actor] += costs[task]
    assert sorted(taken) == list(range(len(costs)))
    assert max(clocks) - min(clocks) <= max(costs)
