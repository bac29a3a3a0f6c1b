"""The report's folder: a fixed page, the run's index, and one side file for each shape.

    index.html
    assets/*.js, *.css
    assets/run.js            the index: all that sorting and filtering need, and the failures
    shapes/<ab>/<abcd..>.js  one shape's parts and points, named after the result that it shows

Users' text is only ever JSON in a script file, and never part of a file name or of the HTML.
"""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from zerops_label.cores import in_threads
from zerops_label.errors import ShapeError, UsageError
from zerops_label.report.palette import NO_PART_COLOUR, PALETTE
from zerops_label.report.shape_data import shape_data
from zerops_label.runs import Failure, RunFolder, ShapeEntry
from zerops_label.runs.manifest import fingerprint
from zerops_label.runs.progress import OnProgress, reporting
from zerops_label.storage import Place, S3Storage, Storage, inside, open_storage

MARKER = ".zerops-label-report"
SIDE_FILE_VERSION = 1  # raise it when shape_data changes, so that side files are written again

_PAGE = "index.html"
_INDEX = "assets/run.js"
_INDEX_START = b"const RUN = "
_SIDE_FILE = re.compile(r"([0-9a-f]{16})\.js")


def write_report(run: RunFolder, out: Place, on_progress: OnProgress | None = None) -> Path | str:
    """Write the report into a folder that is new, empty or an earlier report, and return its page."""
    site = open_storage(out)
    try:
        if not site.claim(MARKER, "report"):
            raise UsageError(f"{out} holds other files and is not a report. Give a new or empty folder.")
        _write_site(run, site, on_progress)
    except OSError as error:
        raise UsageError(f"Cannot write the report to {out}: {error.strerror}.") from error
    return inside(out, _PAGE)


def _write_site(run: RunFolder, site: Storage, on_progress: OnProgress | None) -> None:
    status = run.status()
    side_files = _side_file_keys(site)
    earlier = {card["key"]: card for card in _earlier_cards(site) if card["key"] in side_files}

    def card_of(entry: ShapeEntry) -> dict[str, Any]:
        key = fingerprint(SIDE_FILE_VERSION, entry.id, entry.category, run.labels_key(entry))
        return earlier.get(key) or _write_shape(run, entry, key, site)

    cards, failures = [], list(status.failures)
    entries = sorted(status.done, key=lambda entry: entry.id)
    remote = next((each for each in (site, run.storage) if isinstance(each, S3Storage)), None)
    made = (
        remote.ahead(card_of, entries) if remote else (each.result for each in in_threads(card_of, entries))
    )
    for entry, card in zip(reporting(entries, on_progress), made, strict=True):
        try:
            cards.append(card())
        except ShapeError as error:
            failures.append(Failure(entry.id, entry.file, str(error)))

    index = {
        "title": run.storage.name,
        "shapes": cards,
        "failures": [each.as_json() for each in failures],
        "pending": len(status.pending),
        "palette": PALETTE.tolist(),
        "unnamedColour": NO_PART_COLOUR,
    }
    site.put(_INDEX, _INDEX_START + _compact_json(index))
    for source in (files(__package__) / "page").iterdir():
        site.put(source.name if source.name == _PAGE else f"assets/{source.name}", source.read_bytes())
    list(site.map(site.remove, map(_side_file, side_files - {card["key"] for card in cards})))


def _side_file_keys(site: Storage) -> set[str]:
    folders = [f"shapes/{name}" for name in site.sizes("shapes") if len(name) == 2]
    found = (_SIDE_FILE.fullmatch(name) for names in site.map(site.sizes, folders) for name in names)
    return {match[1] for match in found if match}


def _write_shape(run: RunFolder, entry: ShapeEntry, key: str, site: Storage) -> dict[str, Any]:
    """Writes the side file, and returns the shape's card in the index."""
    shape = run.load(entry)
    site.put(_side_file(key), b'shapeArrived("%s",%s)' % (key.encode(), _compact_json(shape_data(shape))))
    return {
        "id": entry.id,
        "category": entry.category,
        "confidence": round(shape.confidence, 4),
        "names": sorted({name for name in shape.instance_name if name}),
        "key": key,
    }


def _earlier_cards(site: Storage) -> list[dict[str, Any]]:
    try:
        return json.loads(site.get(_INDEX).removeprefix(_INDEX_START))["shapes"]
    except (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError):
        return []


def _side_file(key: str) -> str:
    return f"shapes/{key[:2]}/{key}.js"


def _compact_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
