"""Finds a model's files: on disk, in the local cache, or by downloading them once."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from zerops_label.errors import UsageError

# Of a whole repository, safetensors alone: the other weight formats are pickles.
_NEEDED = ["*.json", "*.safetensors", "*.txt", "*.model"]
_TORCH_SUFFIXES = (".pth", ".pt")

_GLIP_LARGE = "GLIPModel/GLIP/glip_large_model.pth"
_SHORT_NAMES = {
    "glip": _GLIP_LARGE,
    "glip-large": _GLIP_LARGE,
    "glip-tiny": "GLIPModel/GLIP/glip_tiny_model_o365_goldg_cc_sbu.pth",
}
_wanted_revisions: dict[str, str] = {}


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    commit: str | None  # of a model from the hub
    file: Path | None = None  # of a model that is a single PyTorch file

    @property
    def weights(self) -> list[Path]:
        return [self.file] if self.file else sorted(self.folder.glob("*.safetensors"))

    @cached_property
    def revision(self) -> str:
        return self.commit or hash_files(self.weights)


def local_model(name: str) -> Path | None:
    """The file or folder that a name means, if any. `glip` is the hub's even beside a folder of that name."""
    path = Path(name).expanduser()
    return path.resolve() if name and name.lower() not in _SHORT_NAMES and path.exists() else None


def fetch_model(name: str) -> ModelFiles:
    """A model that is already on this machine costs no network call."""
    return _fetch(name, _wanted_revisions.get(name))


def use_revision(name: str, revision: str) -> None:
    """Fetches a `ModelFiles.revision`, and makes it the one that `fetch_model` gives in this process."""
    if Path(name).is_absolute() and not local_model(name):
        raise UsageError(f"The model {name} is missing. Every machine of a run needs it at that path.")
    if (found := _fetch(name, revision).revision) != revision:
        raise UsageError(f"The model {name} has other weights than the run: {found}, not {revision}.")
    _wanted_revisions[name] = revision


@cache
def _fetch(name: str, revision: str | None) -> ModelFiles:
    commit = revision and revision.partition(":")[0]
    local = local_model(name)
    if local and local.is_file():
        # By the name as given: a link into the hub's cache leads to a file with no suffix.
        if Path(name).suffix.lower() not in _TORCH_SUFFIXES and local.suffix:
            raise UsageError(f"The model {name} should be a folder, or a .pth or .pt file.")
        return ModelFiles(local.parent, None, local)
    hub_name = _SHORT_NAMES.get(name.lower(), name)
    if not local and hub_name.lower().endswith(_TORCH_SUFFIXES):
        return _hub_weights(hub_name, commit)
    folder = local or _snapshot(name, commit)
    if not _holds_model(folder):
        raise UsageError(f"The model {name} needs a config.json and weights in a .safetensors file.")
    return ModelFiles(folder.resolve(), None if local else folder.name)


def weight_bytes(name: str) -> int:
    return sum(path.stat().st_size for path in fetch_model(name).weights)


def fetch_file(repository: str, file: str, advice: str, commit: str | None = None) -> Path:
    """One file of a hub repository. `advice` says what to do with a copy got in another way."""
    from huggingface_hub import hf_hub_download

    try:
        return _cached_or_downloaded(
            partial(hf_hub_download, repository, file, revision=commit), Path.is_file
        )
    except Exception as error:
        raise UsageError(
            f"{file} could not be downloaded from Hugging Face: {_cause(error)}\n"
            f"Get it from https://huggingface.co/{repository}/blob/main/{file} and {advice}."
        ) from error


def _hub_weights(name: str, commit: str | None) -> ModelFiles:
    """For `owner/repository/file.pth`."""
    owner, *rest = name.split("/", 2)
    if len(rest) < 2 or not owner[:1].isalnum() or Path(owner).is_dir():
        raise UsageError(f"The model file {name} is missing.")
    repository, file = f"{owner}/{rest[0]}", rest[1]
    advice = f"give its path, such as ./{Path(file).name}, in place of the name"
    try:
        path = fetch_file(repository, file, advice, commit)
    except UsageError as error:
        if repository == "GLIPModel/GLIP":
            raise UsageError(
                f"{error} GLIP's weights are listed at https://github.com/microsoft/GLIP."
            ) from error
        raise UsageError(f"The model file {name} is missing, here and on Hugging Face.") from error
    # One commit holds several models.
    return ModelFiles(path.parent, f"{path.parents[file.count('/')].name}:{file}", path)


def _snapshot(name: str, commit: str | None) -> Path:
    from huggingface_hub import snapshot_download

    download = partial(snapshot_download, name, revision=commit, allow_patterns=_NEEDED)
    try:
        return _cached_or_downloaded(download, _holds_model)
    except Exception as error:
        raise UsageError(
            f"The model {name} is not a folder, and could not be downloaded from Hugging Face: "
            f"{_cause(error)}"
        ) from error


def _cached_or_downloaded(download: Callable[..., Any], is_usable: Callable[[Path], bool]) -> Path:
    """The hub's library refuses a snapshot that it left half done, and locks each file that it downloads."""
    with suppress(OSError, ValueError):
        if is_usable(cached := Path(download(local_files_only=True))):
            return cached
    return Path(download())


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def hash_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()[:40]
