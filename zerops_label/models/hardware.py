"""The device to compute on, and the precision and batch size that suit it."""

import os
from dataclasses import dataclass

import torch

from zerops_label.errors import UsageError
from zerops_label.models.batches import shrunk
from zerops_label.models.gpu_memory import views_at_once

# Numbers in one working array: few enough for a processor's cache, or enough to keep a GPU busy.
_CPU_PIECE, _GPU_PIECE = 2**21, 2**26


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype  # of the networks; geometry and set algebra are always float32
    views_at_once: int
    int8: bool = False  # whether the large products of the default models are in integers instead

    def wait(self) -> None:
        """Until the device has done all that it was given."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def in_pieces(count: int, numbers_each: int, device: torch.device) -> list[slice]:
    """Cuts `count` items into even runs that suit the device, of at least one item each."""
    most = max(1, shrunk(_CPU_PIECE if device.type == "cpu" else _GPU_PIECE) // numbers_each)
    pieces = -(-count // most)
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]


def choose_hardware(device: str | None = None) -> Hardware:
    name = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if name == "cpu":
        # oneDNN keeps a kernel for every size of product, which by default comes to a gigabyte.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "256")
        # Without instructions of its own, bfloat16 is emulated and many times slower than float32.
        abilities = torch.cpu.get_capabilities()
        native = abilities.get("avx512_bf16") or abilities.get("amx_bf16")
        # One view's activations fit the processor's cache; a batch's do not.
        if native:
            return Hardware(torch.device("cpu"), torch.bfloat16, views_at_once=1)
        int8 = bool(abilities.get("avx2")) and torch.backends.mkldnn.is_available()
        return Hardware(torch.device("cpu"), torch.float32, views_at_once=1, int8=int8)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in known:
        raise UsageError(f"This machine has no device {name!r}. It has: {', '.join(known)}.")
    gpu = torch.cuda.get_device_properties(name)
    dtype = torch.bfloat16 if gpu.major >= 8 else torch.float32
    return Hardware(torch.device(name), dtype, views_at_once(gpu.total_memory))
