import os
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.datasets.label_pickle import encode_labels, read_labels

LABELS = {"semantic_seg": np.array([0, -1, 2]), "instance_seg": np.array([1, -1, 300], ">i4")}


def saved(path, value, protocol=3):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        pickle.dump(np.array(value), file, protocol)
    return path


def as_lists(arrays):
    return {name: array.tolist() for name, array in arrays.items()}


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_arrays_and_lists_are_read_and_other_values_passed_over(tmp_path, protocol):
    more = {"floats": np.asfortranarray([[1.5, 2], [3, 4]]), "list": [1, 2], "name": "a", "n": np.int8(3)}
    read = as_lists(read_labels(saved(tmp_path / "label.npy", LABELS | more, protocol)))
    assert read == as_lists(LABELS) | {"floats": [[1.5, 2], [3, 4]], "list": [1, 2]}


def test_numpys_own_file_and_ours_are_read(tmp_path):
    np.save(tmp_path / "theirs.npy", LABELS)
    (tmp_path / "ours.npy").write_bytes(encode_labels(LABELS))
    for name in ("theirs.npy", "ours.npy"):
        assert as_lists(read_labels(tmp_path / name)) == as_lists(LABELS)


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_pickle_cannot_call_anything(tmp_path):
    for function in (os.mkdir, np.save):
        path = saved(tmp_path / "label.npy", {"semantic_seg": Calls(function, (str(tmp_path / "ran"), 0))})
        with pytest.raises(ValueError, match="could run code"):
            read_labels(path)
    assert [path.name for path in tmp_path.iterdir()] == ["label.npy"]


def test_numpy_never_makes_objects_from_a_pickles_bytes(tmp_path):
    pointers = Calls(np.ndarray, ((1,), np.dtype(object), b"\x01" * 8))
    assert read_labels(saved(tmp_path / "label.npy", {"semantic_seg": pointers})) == {}


def test_a_plain_array_is_named_as_such(tmp_path):
    np.save(tmp_path / "label.npy", np.arange(3))
    with pytest.raises(ValueError, match="a plain array"):
        read_labels(tmp_path / "label.npy")


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 255)), max_size=4), st.integers(0, 700))
def test_damage_gives_arrays_or_a_value_error(tmp_path_factory, changes, length):
    content = bytearray(encode_labels(LABELS))
    for place, byte in changes:
        content[place % len(content)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged.npy"
    path.write_bytes(content[:length])
    with suppress(ValueError):
        assert all(array.dtype.kind in "biuf" for array in read_labels(path).values())
