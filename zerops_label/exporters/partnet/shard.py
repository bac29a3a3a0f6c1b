"""The files that share one `<split>-NN`, with the same shapes in the same rows."""

import json
from contextlib import suppress

import numpy as np

from zerops_label.datasets.partnet_layout import LEAVES, MASKS, ONE_HOT, SEMANTIC, SOURCES, category_folder
from zerops_label.exporters.folder import ExportFolder
from zerops_label.exporters.partnet.datafile import Chunk, DataFile
from zerops_label.exporters.partnet.levels import Levels
from zerops_label.exporters.partnet.row import Row
from zerops_label.exporters.writer import Json


class ShardWriter:
    def __init__(self, folder: ExportFolder, category: str, name: str, levels: Levels) -> None:
        self._folder, self._category, self._name, self._levels = folder, category, name, levels
        self._files = {
            stem: DataFile(folder.path(f"{stem}.h5"))
            for stem in self._stems(SEMANTIC, LEAVES, ONE_HOT, MASKS, SOURCES)
        }
        self._records: list[str] = []
        self._instances: dict[int, list[np.ndarray]] = {level: [] for level in levels.written}
        self._instance_classes: dict[int, list[np.ndarray]] = {level: [] for level in levels.written}

    def __len__(self) -> int:
        return len(self._records)

    def stem(self, kind: str, level: int = 1) -> str:
        return f"{category_folder(kind, self._category, level)}/{self._name}"

    def add(self, row: Row, record: Json) -> None:
        for level, files in [(1, row.chunks), *((level, each.chunks) for level, each in row.levels.items())]:
            for kind, chunks in files.items():
                for name, chunk in chunks.items():
                    self._files[self.stem(kind, level)].put(name, len(self), chunk)
        for level, each in row.levels.items():
            self._instances[level].append(each.instance)
            self._instance_classes[level].append(each.instance_class)
        self._records.append(json.dumps(record))

    def finish(self) -> None:
        for level, classes in self._instance_classes.items():
            self._put_loss_weights(level, "semseg_mask", classes)
            self._put_loss_weights(level, "insseg_mask", [np.arange(len(each)) for each in classes])
        for stem, file in self._files.items():
            file.trim(len(self))
            file.close()
            self._folder.take(f"{stem}.h5")
        records = ("[" + ",\n".join(self._records) + "]\n").encode()
        for stem in self._stems(LEAVES, ONE_HOT, MASKS):
            self._folder.write(f"{stem}.json", records)

    def abandon(self) -> None:
        for file in self._files.values():
            with suppress(OSError, RuntimeError):  # the disk may be full, which is reported already
                file.close()

    def _stems(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(self.stem(kind, level) for kind in kinds for level in self._levels.written))

    def _put_loss_weights(self, level: int, name: str, keys: list[np.ndarray]) -> None:
        """The shard's labelled points over those with the same key, which `keys` gives for each instance."""
        sizes = [np.bincount(instance + 1)[1:] for instance in self._instances[level]]
        points = np.bincount(np.concatenate(keys), np.concatenate(sizes))
        weights = points.sum() / np.maximum(points, 1)
        for row, (instance, key) in enumerate(zip(self._instances[level], keys, strict=True)):
            weight = np.append(weights[key], 0).astype(np.float32)
            self._files[self.stem(ONE_HOT, level)].put(name, row, Chunk.of(weight[instance]))
