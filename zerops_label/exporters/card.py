"""The data card: what an export holds, and where its labels came from."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from zerops_label.datasets.export_files import SPLITS, card_name, index_name
from zerops_label.exporters.selection import ExportShape
from zerops_label.exporters.writer import Json, Writer
from zerops_label.wording import counted, listed

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def describe(shape: ExportShape) -> Json:
    """A shape's line in the index, but for where it went."""
    entry, labelled = shape.entry, shape.labelled
    return {
        "id": entry.id,
        "category": entry.category,
        "split": shape.split,
        "labels": "reviewed" if shape.reviewed else "model-labelled",
        "confidence": round(labelled.confidence, 4),
        "source": entry.file,
        "source_row": entry.row,
        "source_unit": "triangle" if labelled.segmentation.is_mesh else "point",
        "part_names": labelled.instance_name,
        "part_confidences": [round(score, 4) for score in labelled.instance_score.tolist()],
        "remarks": shape.remarks,
    }


class DataCard:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._shapes: dict[str, Counter[str]] = defaultdict(Counter)  # by category, then split or labels
        self._parts: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def add(self, line: Json) -> None:
        self._shapes[line["category"]].update([line["split"], line["labels"]])
        for name in line["part_names"]:
            self._parts[line["category"], name][line["split"]] += 1
        for remark in line["remarks"]:
            self._remarks[remark].append(line["id"])

    @property
    def splits(self) -> dict[str, int]:
        return _by_split(self._total)

    @property
    def _total(self) -> Counter[str]:
        return sum(self._shapes.values(), Counter())

    def notes(self) -> Iterator[str]:
        for remark, ids in self._remarks.items():
            yield f"{counted(len(ids))} ({listed(ids, 3)}): {'each' if len(ids) > 1 else 'it'} {remark}."
        if self._writer.is_training_set:
            for split in self._writer.selection.wanted_splits:
                if empty := [category for category, count in self._shapes.items() if not count[split]]:
                    yield f"The {split} split has no shape of {listed(empty)}."

    def write(self, notes: list[str], failures: list[tuple[str, str]]) -> None:
        writer, format = self._writer, self._writer.folder.format
        card = {
            "format": format,
            "made_by": f"zerops-label {version('zerops-label')}",
            "options": asdict(writer.options),
            **_counts(self._total),
            "categories": {category: self._category(category) for category in self._shapes},
            "left_out": writer.selection.left_out,
            "failures": [{"id": shape_id, "cause": cause} for shape_id, cause in failures],
            "notes": notes,
            "segment": asdict(writer.run.manifest.segment),
            "naming": asdict(writer.run.manifest.naming),
            "matching": asdict(writer.run.manifest.teaching.recipe),
        }
        writer.folder.write(card_name(format, "json"), json.dumps(card, indent=2).encode())
        pages = Environment(
            loader=PackageLoader(__package__, "."),
            finalize=_as_markdown,
            undefined=StrictUndefined,
            trim_blocks=True,
        )
        page = pages.get_template("card.md.jinja").render(
            card, splits=SPLITS, index=index_name(format), unused=writer.run.settings.unused
        )
        writer.folder.write(card_name(format, "md"), page.encode())

    def _category(self, category: str) -> Json:
        names = self._writer.selection.part_names[category]
        return {
            **_counts(self._shapes[category]),
            "part_names": names,
            "examples": len(self._writer.run.manifest.teaching.examples(category)),
            "parts": {name: _by_split(self._parts[category, name]) for name in names},
            "unnamed_parts": _by_split(self._parts[category, None]),
            **self._writer.about(category),
        }


def _counts(count: Counter[str]) -> Json:
    return {
        "shapes": _by_split(count),
        "reviewed": count["reviewed"],
        "model_labelled": count["model-labelled"],
    }


def _by_split(count: Counter[str]) -> dict[str, int]:
    return {split: count[split] for split in SPLITS}


def _as_markdown(value: object) -> str:
    """Whatever goes into the page stays text."""
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    return _MARKUP.sub(r"\\\g<0>", text)
