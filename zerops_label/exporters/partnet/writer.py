"""Fills the shards in turn, and writes the lists that name them and their classes."""

import json
from collections import defaultdict
from dataclasses import replace

from zerops_label.datasets.export_files import SPLITS
from zerops_label.datasets.partnet_layout import LEAVES, SEMANTIC, category_folder, label_ids_name
from zerops_label.errors import UsageError
from zerops_label.exporters.folder import ExportFolder
from zerops_label.exporters.names import Spelling, ascii_word
from zerops_label.exporters.options import PARTNET_POINTS, ExportOptions
from zerops_label.exporters.partnet.datafile import MOST_ROWS
from zerops_label.exporters.partnet.levels import Levels
from zerops_label.exporters.partnet.row import Row, make_row
from zerops_label.exporters.partnet.shard import ShardWriter
from zerops_label.exporters.selection import ExportShape, Selection
from zerops_label.exporters.writer import Json, TrainingSetWriter
from zerops_label.runs import RunFolder
from zerops_label.settings import GRANULARITIES

MOST_CLASSES = 255  # PartNet counts them, and "other", in a byte


class PartNetWriter(TrainingSetWriter[Row]):
    def __init__(
        self, run: RunFolder, selection: Selection, options: ExportOptions, folder: ExportFolder
    ) -> None:
        self._points = options.points or PARTNET_POINTS
        super().__init__(run, selection, replace(options, points=self._points), folder)
        self._levels, self._words = Levels.of(run.settings), dict[str, list[str]]()
        for category, names in selection.part_names.items():
            if len(names) > MOST_CLASSES:
                raise UsageError(f"{category} has {len(names)} part names, and PartNet holds {MOST_CLASSES}.")
            self._words[category] = list(Spelling(ascii_word).table(names).values())
        self._ids: dict[str, dict[str, list[str]]] = defaultdict(lambda: {split: [] for split in SPLITS})
        self._shard: ShardWriter | None = None

    def prepare(self, shape: ExportShape) -> Row:
        return make_row(self.run, shape, self._points, self._levels)

    def add(self, shape: ExportShape, prepared: Row) -> Json:
        category, shape_id = shape.entry.category, shape.entry.id
        ids = self._ids[category][shape.split]
        number, row = divmod(len(ids), MOST_ROWS)
        if row == 0 or self._shard is None:
            self._finish_shard()
            name = _shard_name(shape.split, number)
            self._shard = ShardWriter(self.folder, self.category_folders[category], name, self._levels)
        tree = [{"part_name": _root(category), "leaf_id_list": prepared.leaves}]
        for level, each in prepared.levels.items():
            paths, parts = (
                self._paths(category, level),
                zip(each.instance_class, each.instance_leaves, strict=True),
            )
            tree += ({"part_name": paths[name], "leaf_id_list": leaves} for name, leaves in parts)
        self._shard.add(prepared, {**_identity(shape_id), "ins_seg": tree})
        ids.append(shape_id)
        return {"file": f"{self._shard.stem(LEAVES)}.h5", "row": row}

    def finish(self) -> None:
        self._finish_shard()
        for category, splits in self._ids.items():
            folder = self.category_folders[category]
            for level in self._levels.written:
                self._write_lists(category, level)
            for split, ids in splits.items():
                identities = json.dumps(list(map(_identity, ids))).encode()
                self.folder.write(f"stats/train_val_test_split/{folder}.{split}.json", identities)

    def close(self) -> None:
        if self._shard is not None:
            self._shard.abandon()

    def about(self, category: str) -> Json:
        return super().about(category) | {
            "level": self._levels.own,
            "label_paths": self._paths(category, self._levels.own),
        }

    def _paths(self, category: str, level: int) -> list[str]:
        """PartNet tells a part's level by its path, so each level has paths of its own."""
        between = "" if level == self._levels.own else f"{GRANULARITIES[level - 1]}/"
        return [f"{_root(category)}/{between}{word}" for word in self._words[category]]

    def _write_lists(self, category: str, level: int) -> None:
        folder, paths = self.category_folders[category], self._paths(category, level)
        kind = "leaf" if level == self._levels.written[-1] else "subcomponents"
        first = 2 + (level - 1) * len(paths)  # node 1 is the root, which is in no level
        lines = (f"{node} {path} {kind}\n" for node, path in enumerate(paths, first))
        self.folder.write(label_ids_name(folder, level), "".join(lines).encode())
        for split, ids in self._ids[category].items():
            shards = (f"./{_shard_name(split, n)}.h5\n" for n, _ in enumerate(ids[::MOST_ROWS]))
            list_name = f"{category_folder(SEMANTIC, folder, level)}/{split}_files.txt"
            self.folder.write(list_name, "".join(shards).encode())

    def _finish_shard(self) -> None:
        if self._shard is not None:
            self._shard.finish()


def _root(category: str) -> str:
    return ascii_word(category.lower())


def _shard_name(split: str, number: int) -> str:
    return f"{split}-{number:02d}"


def _identity(shape_id: str) -> Json:
    return {"model_id": shape_id, "anno_id": shape_id}
