"""Reads a model's settings and single weights, or says why it cannot."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from zerops_label.errors import UsageError
from zerops_label.models.weights import fetch_model


class WeightFiles(ABC):
    """Weights under the names that transformers gives them."""

    config: dict[str, Any]
    keys: Collection[str]

    def __init__(self, name: str, *, kind: str) -> None:
        self._described = f"{name} cannot be loaded as {kind}"
        self._open_files: dict[Path, Any] | None = None

    def read(self, key: str) -> torch.Tensor:
        """A view of the file: only the rows that are touched are read, and they are let go with it."""
        if key not in self.keys:
            raise self.lacking(key)
        return self._read(key)

    def lacking(self, key: str) -> UsageError:
        return UsageError(f"{self._described}: its weights lack {key}.")

    @abstractmethod
    def _read(self, key: str) -> torch.Tensor: ...

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Explains errors, and keeps the files open. Open for good, all that was read would stay resident."""
        self._open_files = {}
        try:
            yield
        except (UsageError, torch.OutOfMemoryError):
            raise
        except KeyError as error:
            raise UsageError(f"{self._described}: its config.json lacks {error}.") from error
        except (
            OSError,
            ValueError,
            TypeError,
            AttributeError,
            IndexError,
            RuntimeError,
            SafetensorError,
        ) as error:
            raise UsageError(f"{self._described}: {error}") from error
        finally:
            self._open_files = None


class ModelFolder(WeightFiles):
    """A config.json with .safetensors files."""

    keys: dict[str, Path]

    def __init__(self, name_or_folder: str, *, kind: str, types: Collection[str]) -> None:
        super().__init__(name_or_folder, kind=kind)
        self.folder = fetch_model(name_or_folder).folder
        with self.loading():
            if fetch_model(name_or_folder).file:
                raise ValueError("it should be a hub name or a folder, not a file")
            self.config = read_config(name_or_folder)
            if self.config["model_type"] not in types:
                raise ValueError(f"its type is {self.config['model_type']!r}")
            self.keys = {key: path for path in self.folder.glob("*.safetensors") for key in _keys(path)}

    def _read(self, key: str) -> torch.Tensor:
        path, files = self.keys[key], {} if self._open_files is None else self._open_files
        if path not in files:
            files[path] = safe_open(path, "pt")
        return files[path].get_tensor(key)


def read_config(name: str) -> dict[str, Any]:
    try:
        config = dict(json.loads((fetch_model(name).folder / "config.json").read_bytes()))
        return config | {"model_type": str(config["model_type"])}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"The config.json of {name} is damaged, or has no model_type.") from error


def _keys(path: Path) -> list[str]:
    with safe_open(path, "pt") as file:
        return list(file.keys())
