"""Builds a model with transformers' own classes, whose import takes seconds."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.utils import logging

from zerops_label.models.hardware import Hardware
from zerops_label.models.weight_files import ModelFolder


class StockModel(ModelFolder):
    def __init__(self, name_or_folder: str, model_class: Any, *, kind: str, types: Collection[str]) -> None:
        super().__init__(name_or_folder, kind=kind, types=types)
        config = {key: value for key, value in self.config.items() if key != "model_type"}
        with self.loading(), torch.device("meta"), _quiet():
            self.model = model_class(model_class.config_class.from_dict(config)).eval()  # with no weights

    def fill(self, hardware: Hardware) -> Any:
        """The model with its weights, but without the buffers that follow from its configuration."""
        with self.loading():
            weights = {
                key: self.read(key).to(hardware.device, hardware.dtype, copy=True)
                for key in self.model.state_dict()
            }
            self.model.load_state_dict(weights, assign=True)
        return self.model.requires_grad_(False)

    def load_whole(self, hardware: Hardware) -> Any:
        """For a small model whose weights transformers renames as it loads them."""
        with self.loading(), _quiet():
            model, report = type(self.model).from_pretrained(
                self.folder, dtype=hardware.dtype, use_safetensors=True, output_loading_info=True
            )
        if missing := report["missing_keys"]:
            raise self.lacking(min(missing))
        return model.to(hardware.device).requires_grad_(False)


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers warns about token ids in published configurations, which no user can mend."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
