"""Finds a model's files: in a folder, in the local cache, or by downloading them once."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from zerops_label.errors import UsageError

# Safetensors alone: the other weight formats are pickles.
_NEEDED = ["*.json", "*.safetensors", "*.txt", "*.model"]


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    revision: str  # the hub's commit, or a hash of a folder's weights


@cache
def fetch_model(name_or_folder: str) -> ModelFiles:
    """A model that is already on this machine costs no network call."""
    folder = Path(name_or_folder).expanduser()
    is_local = folder.is_dir()
    if not is_local:
        folder = _snapshot(name_or_folder)
    if not _holds_model(folder):
        raise UsageError(
            f"The model {name_or_folder} needs a config.json and weights in a .safetensors file."
        )
    return ModelFiles(folder.resolve(), _hash_weights(folder) if is_local else folder.name)


def _snapshot(name: str) -> Path:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        cached = Path(snapshot_download(name, allow_patterns=_NEEDED, local_files_only=True))
        if _holds_model(cached):
            return cached
    try:
        return Path(snapshot_download(name, allow_patterns=_NEEDED))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f"The model {name} is not a folder, and could not be downloaded from Hugging Face: {cause}"
        ) from error


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def _hash_weights(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
