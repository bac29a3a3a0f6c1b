"""The few kinds of layer that SAM, SigLIP and DINOv2 are made of, built straight from their weights.

Importing transformers' classes for them would take longer than labelling a shape.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import torch
import torch.nn.functional as F

from zerops_label.models.attention import attend_by_heads
from zerops_label.models.hardware import Hardware
from zerops_label.models.int8 import Int8Linear
from zerops_label.models.weight_files import WeightFiles


class Layer(Protocol):
    def __call__(self, tokens: torch.Tensor, /) -> torch.Tensor: ...


@dataclass(frozen=True)
class Linear:
    weight: torch.Tensor  # [out, in]
    bias: torch.Tensor
    gelu: str | None = None  # the `approximate` of a GELU that follows

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        product = F.linear(tokens, self.weight, self.bias)
        return F.gelu(product, approximate=self.gelu) if self.gelu else product

    def then(self, other: "Linear") -> "Linear":
        return Linear(other.weight @ self.weight, other(self.bias))


@dataclass(frozen=True)
class Norm:
    weight: torch.Tensor
    bias: torch.Tensor
    eps: float

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(tokens, self.weight.shape, self.weight, self.bias, self.eps)


class Chain:
    def __init__(self, *layers: Layer) -> None:
        self._layers = layers

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        for layer in self._layers:
            tokens = layer(tokens)
        return tokens


@dataclass(frozen=True)
class Block:
    """Of a plain transformer, on tokens [B, T, C]."""

    inputs: Layer  # to queries, keys and values
    heads: int
    output: Layer
    mlp: Layer

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        queries, keys, values = self.inputs(tokens).chunk(3, dim=2)
        tokens = self.output(attend_by_heads(queries, keys, values, self.heads)).add_(tokens)
        return self.mlp(tokens).add_(tokens)


@dataclass(frozen=True)
class Weights:
    """Those of one module. `weights / "attn"` is a module inside it, and `weights["bias"]` a tensor."""

    files: WeightFiles
    hardware: Hardware
    prefix: str = ""

    def __truediv__(self, module: str | int) -> "Weights":
        return Weights(self.files, self.hardware, f"{self.prefix}{module}.")

    def __getitem__(self, name: str) -> torch.Tensor:
        return self._placed(self.stored(name))

    def stored(self, name: str) -> torch.Tensor:
        """As `WeightFiles.read`: in its own precision, and on the CPU."""
        return self.files.read(self.prefix + name)

    def unrounded(self) -> "Weights":
        """With no layer in int8."""
        return replace(self, hardware=replace(self.hardware, int8=False))

    def numbered(self, name: str) -> list["Weights"]:
        """The modules of a list, up to the last that is there, so that a gap shows as a lack."""
        start = f"{self.prefix}{name}."
        numbers = (
            int(key[len(start) :].partition(".")[0]) for key in self.files.keys if key.startswith(start)
        )
        return [self / name / number for number in range(max(numbers, default=0) + 1)]

    def norm(self, name: str, eps: float) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"], eps)

    def linear(self, name: str) -> Linear:
        """A convolution counts as a linear map of its flattened window."""
        return Linear(self[f"{name}.weight"].flatten(1), self[f"{name}.bias"])

    def quick(self, *names: str, after: Norm | None = None, gelu: str | None = None) -> Layer:
        """Linear layers side by side, with a norm before or a GELU after, in int8 where that is quicker."""
        weights, biases = ([self.stored(f"{name}.{key}") for name in names] for key in ("weight", "bias"))
        weight, bias = weights[0] if len(names) == 1 else torch.cat(weights), torch.cat(biases)
        if self.hardware.int8:
            return Int8Linear(weight, bias, after, gelu=bool(gelu))
        linear = Linear(self._placed(weight), self._placed(bias), gelu)
        return Chain(after, linear) if after else linear

    def mlp(self, first: str, second: str, *, after: Norm, gelu: str = "none") -> Layer:
        return Chain(self.quick(first, after=after, gelu=gelu), self.quick(second))

    def _placed(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.hardware.device, self.hardware.dtype, copy=True)
