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
from zerops_label.exporters.partnet.row import Row, leaf_id, make_row
from zerops_label.exporters.partnet.shard import LEVEL, ShardWriter
from zerops_label.exporters.selection import ExportShape, Selection
from zerops_label.exporters.writer import Json, TrainingSetWriter
from zerops_label.runs import RunFolder

MOST_CLASSES = 255  # PartNet counts them, and "other", in a byte


class PartNetWriter(TrainingSetWriter[Row]):
    def __init__(
        self, run: RunFolder, selection: Selection, options: ExportOptions, folder: ExportFolder
    ) -> None:
        self._points = options.points or PARTNET_POINTS
        super().__init__(run, selection, replace(options, points=self._points), folder)
        self._paths: dict[str, list[str]] = {}
        for category, names in selection.part_names.items():
            if len(names) > MOST_CLASSES:
                raise UsageError(f"{category} has {len(names)} part names, and PartNet holds {MOST_CLASSES}.")
            words = Spelling(ascii_word).table(names).values()
            self._paths[category] = [f"{_root(category)}/{word}" for word in words]
        self._ids: dict[str, dict[str, list[str]]] = defaultdict(lambda: {split: [] for split in SPLITS})
        self._shard: ShardWriter | None = None

    def prepare(self, shape: ExportShape) -> Row:
        return make_row(self.run, shape, self._points)

    def add(self, shape: ExportShape, prepared: Row) -> Json:
        category, shape_id = shape.entry.category, shape.entry.id
        ids = self._ids[category][shape.split]
        number, row = divmod(len(ids), MOST_ROWS)
        if row == 0 or self._shard is None:
            self._finish_shard()
            name = _shard_name(shape.split, number)
            self._shard = ShardWriter(self.folder, self.category_folders[category], name)
        leaves = zip(prepared.instance_class.tolist(), leaf_id(prepared.instances).tolist(), strict=True)
        tree = [
            {"part_name": _root(category), "leaf_id_list": leaf_id(prepared.parts).tolist()},
            *({"part_name": self._paths[category][name], "leaf_id_list": [leaf]} for name, leaf in leaves),
        ]
        self._shard.add(prepared, {**_identity(shape_id), "ins_seg": tree})
        ids.append(shape_id)
        return {"file": f"{self._shard.stems[LEAVES]}.h5", "row": row}

    def finish(self) -> None:
        self._finish_shard()
        for category, splits in self._ids.items():
            folder = self.category_folders[category]
            # Node 1 is the root, which is in no level.
            lines = (f"{node} {path} leaf\n" for node, path in enumerate(self._paths[category], 2))
            self.folder.write(label_ids_name(folder, LEVEL), "".join(lines).encode())
            for split, ids in splits.items():
                shards = (f"./{_shard_name(split, n)}.h5\n" for n, _ in enumerate(ids[::MOST_ROWS]))
                list_name = f"{category_folder(SEMANTIC, folder, LEVEL)}/{split}_files.txt"
                self.folder.write(list_name, "".join(shards).encode())
                identities = json.dumps(list(map(_identity, ids))).encode()
                self.folder.write(f"stats/train_val_test_split/{folder}.{split}.json", identities)

    def close(self) -> None:
        if self._shard is not None:
            self._shard.abandon()

    def about(self, category: str) -> Json:
        return super().about(category) | {"label_paths": self._paths[category]}

    def _finish_shard(self) -> None:
        if self._shard is not None:
            self._shard.finish()


def _root(category: str) -> str:
    return ascii_word(category.lower())


def _shard_name(split: str, number: int) -> str:
    return f"{split}-{number:02d}"


def _identity(shape_id: str) -> Json:
    return {"model_id": shape_id, "anno_id": shape_id}
