"""Exports to a real S3 server, and of runs that are there."""

from contextlib import suppress
from itertools import count

import pytest

from tests.made_runs import Made, labelled, made_cloud, make_run
from zerops_label.errors import UsageError
from zerops_label.exporters import FORMATS, ExportOptions, export_run
from zerops_label.exporters import s3_folder as s3_export
from zerops_label.exporters.export import exporting_to
from zerops_label.runs import RunFolder
from zerops_label.storage import S3Storage, open_storage

FIRST, SECOND = labelled([0, 0, 1], [-1, -1]), labelled([0, 1, 1], [-1, -1])
CARD = "data-card.npz.md"


@pytest.fixture
def out(s3_folder):
    return open_storage(f"{s3_folder}/out")


@pytest.fixture
def export(tmp_path_factory, out):
    def export(results, **more):
        run = make_run(tmp_path_factory.mktemp("run"), [Made(*each) for each in results.items()])
        return export_run(run, "npz", out.location(), **more)

    return export


@pytest.fixture
def chairs(tmp_path):
    shapes = [
        made_cloud(tmp_path, f"é +{n}", [20, 9], [0, -1], ["leg"], category="AB"[n % 2]) for n in range(6)
    ]
    return make_run(tmp_path / "run", shapes)


def snapshot(storage):
    names = storage.files_below()
    return dict(zip(names, storage.map(storage.get, names), strict=True))


def visible(storage):
    return {name: content for name, content in snapshot(storage).items() if name[0] != "."}


def on_disk(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_format_equals_the_export_on_a_disk(s3, s3_folder, chairs, out, tmp_path):
    for format in FORMATS:
        export_run(chairs, format, tmp_path / "out")
    s3.upload(tmp_path / "run", f"{s3_folder}/run")
    for format in FORMATS:
        summary = export_run(RunFolder.open(f"{s3_folder}/run"), format, f"{out.location()}/")
        assert (summary.written, summary.card) == (6, out.location(f"data-card.{format}.md"))
    assert snapshot(out) == on_disk(tmp_path / "out")


def test_stale_shards_go_and_the_users_files_stay(chairs, out, tmp_path):
    export_run(chairs, "partnet", out.location(), ExportOptions(points=16, split="34/33/33"))
    mine = {"ins_seg_h5/B/notes.txt": b"mine", "stats/train_val_test_split/B.val.json": b"{}"}
    for name, content in mine.items():
        out.put(name, content)
    smaller = ExportOptions(points=16, split="100/0/0", categories=("a",))
    export_run(chairs, "partnet", tmp_path / "fresh", smaller)
    assert "Kept 1 file that you edited" in export_run(chairs, "partnet", out.location(), smaller).notes[-1]
    assert snapshot(out) == on_disk(tmp_path / "fresh") | mine


def test_the_disk_holds_one_shard_at_a_time(chairs, out, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    monkeypatch.setattr(s3_export, "PART_BYTES", 1000)  # so that the shards count as large
    shards = []
    options = ExportOptions(points=16, split="100/0/0")
    export_run(
        chairs,
        "partnet",
        out.location(),
        options,
        lambda *_: shards.append(set(scratch.rglob("*.h5"))),
    )
    assert {len(names) for names in shards} == {11} and len(set.union(*shards)) == 22  # files
    export_run(chairs, "partnet", tmp_path / "out", options)
    assert not list(scratch.iterdir()) and snapshot(out) == on_disk(tmp_path / "out")


def test_only_changed_files_are_uploaded_again(export, out, monkeypatch):
    export({"same": FIRST, "changed": FIRST})
    names, put = [], S3Storage.put
    monkeypatch.setattr(S3Storage, "put", lambda *given: names.append(given[1]) or put(*given))
    export({"same": FIRST, "changed": SECOND})
    assert [name.rpartition("/")[2] for name in names if name.endswith(".npz")] == ["changed.npz"]
    assert {"same.npz", "changed.npz"} < visible(out).keys()


def test_a_folder_of_other_files_and_a_file_are_refused_untouched(export, out, chairs):
    out.put("deep/a.npz", b"mine")
    with pytest.raises(UsageError, match="holds other files"):
        export({"a": FIRST})
    with pytest.raises(UsageError, match="is a file"):
        export_run(chairs, "npz", out.location("deep/a.npz"))
    assert snapshot(out) == {"deep/a.npz": b"mine"}


@pytest.mark.parametrize("name", ["a.npz", "Folder", "new.npz/inside", CARD])
def test_a_users_file_in_the_way_stops_the_export_with_nothing_changed(export, out, name):
    export({"a": FIRST})
    out.put(name, b"mine")
    before = snapshot(out)
    with pytest.raises(UsageError, match="is in the way"):
        export({"a": SECOND, "new": SECOND, "Folder/b": SECOND})
    assert snapshot(out) == before


def test_a_file_that_turns_up_meanwhile_is_not_replaced(export, out):
    with pytest.raises(UsageError, match="is in the way"):
        export({"a": FIRST}, on_progress=lambda *_: out.put("a.npz", b"mine"))
    assert snapshot(out) == {"a.npz": b"mine"}


def test_a_name_that_a_disk_or_a_listing_cannot_hold_fails_alone(export, out):
    summary = export(dict.fromkeys(["x" * 300, "y/" * 600 + "y", "bell\a", "fine"], FIRST))
    assert (summary.written, len(summary.failures)) == (1, 3) and "fine.npz" in visible(out)


def publish(out, content):
    with exporting_to(out.location(), "npz") as folder:
        for name in (CARD, "a/1", "b/1", f"b/{content}", f"{content}/1"):
            folder.write(name, content.encode())
        folder.write("b/same", b"")
        folder.publish()


def test_a_server_lost_at_any_write_leaves_no_mix_with_a_card_and_the_next_export_mends_it(out, monkeypatch):
    """Nothing more gets through from that moment, so this is what a kill leaves too."""

    def failing(really_ask):
        def ask(storage, verb, *more, **options):
            if verb == "write to" and next(writes) >= moment:
                raise UsageError("lost")
            return really_ask(storage, verb, *more, **options)

        return ask

    publish(out, "old")
    out.put("a/notes", b"mine")
    whole = snapshot(out)
    for moment in count():  # noqa: B007
        writes = count()
        with monkeypatch.context() as patch, suppress(UsageError):
            patch.setattr(S3Storage, "_ask", failing(S3Storage._ask))
            publish(out, "new")
        left = visible(out)
        assert left.pop("a/notes") == b"mine" and len(set(left.values()) - {b""}) <= 1
        assert len(left) == 6 or CARD not in left
        publish(out, "old")
        assert snapshot(out) == whole
        if left.get(CARD) == b"new":
            break
    assert moment > 10


def test_of_two_exports_at_once_the_older_gives_up(export, out):
    with pytest.raises(UsageError, match="Another export"):
        export({"older": FIRST}, on_progress=lambda *_: export({"newer": FIRST}))
    assert [name for name in snapshot(out) if name.endswith(".npz")] == ["newer.npz"]


def test_lists_of_splits_may_be_on_s3(export, s3_folder):
    options = ExportOptions(split=f"{s3_folder}/lists")
    with pytest.raises(UsageError, match=f"{s3_folder}/lists has no train.txt"):
        export({"a": FIRST}, options=options)
    open_storage(options.split).put("val.txt", b"a\n")
    assert export({"a": FIRST, "b": FIRST}, options=options).splits == {"train": 0, "val": 1, "test": 0}
