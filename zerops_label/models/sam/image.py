"""The decoder's picture of a view, kept in factors so that no prompt needs a copy of its own.

A prompt changes the image in two ways only. Attention to its few tokens adds a term of low rank, and a
LayerNorm scales each cell and then applies a linear map that is the same for all prompts. So at any depth

    image[cell] = scale[cell] * (cells[cell] + sum of weights[:, cell] @ values @ outputs) + bias

with a term in the sum for each write so far. `scale`, `weights` and `values` belong to the prompt. The
rest is shared, and is taken through each layer's projections once for a view.

Letters: B views, P prompts a view, T cells, Q tokens of a prompt, H heads of D channels, C channels.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F

from zerops_label.models.layers import Linear, Norm


@dataclass(frozen=True)
class SharedImage:
    cells: torch.Tensor  # [B, T, C]
    outputs: tuple[torch.Tensor, ...]  # for each write, [H, D + 1, C]
    bias: torch.Tensor  # [C], or anything that broadcasts against `cells`

    def project(self, weight: torch.Tensor, bias: torch.Tensor) -> "SharedImage":
        outputs = tuple(F.linear(output, weight) for output in self.outputs)
        return SharedImage(F.linear(self.cells, weight), outputs, F.linear(self.bias, weight) + bias)

    def written(self, output: Linear, heads: int) -> "SharedImage":
        """With room for one more write, through the linear layer `output`, and centred for the norm."""
        # Each head's weights sum to one, which lets the biases ride along as a last channel of the values.
        biases = ((self.bias + output.bias) / heads).expand(heads, 1, -1)
        outputs = (*self.outputs, torch.cat([output.weight.T.unflatten(0, (heads, -1)), biases], dim=1))
        return SharedImage(_centre(self.cells), tuple(map(_centre, outputs)), torch.zeros_like(self.bias))

    def normed(self, norm: Norm) -> "SharedImage":
        outputs = tuple(output * norm.weight for output in self.outputs)
        return SharedImage(self.cells * norm.weight, outputs, norm.bias)


@dataclass(frozen=True)
class Projection:
    """A shared image as an attention's queries, keys or values."""

    cells: torch.Tensor  # [B, H, D, T]
    outputs: tuple[torch.Tensor, ...]  # for each write, [H, D + 1, H * D]
    bias: torch.Tensor | None  # [B, H, D, T] with places, else [H, D, 1]; None where `cells` holds it

    @classmethod
    def of(cls, image: SharedImage, linear: Linear, heads: int, places: torch.Tensor | None = None) -> Self:
        placed = replace(image, bias=image.bias[None] if places is None else image.bias + places)
        projected = placed.project(linear.weight, linear.bias)
        if not image.outputs:
            return cls(_by_heads(projected.cells + projected.bias, heads), (), None)
        return cls(_by_heads(projected.cells, heads), projected.outputs, _by_heads(projected.bias, heads))

    def levelled(self) -> Self:
        """Without what all cells have in common. A softmax over them ignores it, but rounding does not."""
        if self.bias is None:
            return replace(self, cells=_centre(self.cells))
        return replace(self, bias=_centre(self.bias))


@dataclass(frozen=True)
class Spread:
    """What a norm needs of a centred shared image, to find the variance of each prompt's cells."""

    squares: torch.Tensor  # [B, 1, T] float32, each cell with itself
    products: tuple[torch.Tensor, ...]  # for each write, [B, H, D + 1, T]: twice its outputs with each cell
    outputs: tuple[torch.Tensor, ...]
    epsilon: float

    @classmethod
    def of(cls, image: SharedImage, epsilon: float) -> Self:
        products = tuple(
            (2 * output.flatten(0, 1) @ image.cells.mT).unflatten(1, output.shape[:2]).contiguous()
            for output in image.outputs
        )
        return cls(image.cells.float().square().sum(dim=2)[:, None], products, image.outputs, epsilon)


class PromptedImage:
    """The factors that belong to P prompts."""

    def __init__(self) -> None:
        self._weights: list[torch.Tensor] = []  # for each write, [B, P, H * Q, T]
        self._values: list[torch.Tensor] = []  # for each write, [B, P, H, Q, D + 1]
        self._scale = torch.ones(())  # [B, P, 1, T] once written to

    def scores(self, tokens: torch.Tensor, image: Projection) -> torch.Tensor:
        """Each head's product of tokens [B, P, H, Q, D] with every cell: [B, P, H, Q, T]."""
        shared = _with_cells(tokens, image.cells)
        if image.bias is None:
            return shared
        mixes = [(tokens @ rows.mT).flatten(2, 3) for rows in self._rows_by_heads(image)]
        scores = _sum_of_products(mixes, self._weights).view(shared.shape).add_(shared)
        return torch.addcmul(_with_cells(tokens, image.bias), scores, self._scale[:, :, None], out=scores)

    def mix(self, weights: torch.Tensor, image: Projection) -> torch.Tensor:
        """Each head's mean of the cells under weights [B, P, H, Q, T], which it uses up: [B, P, H, Q, D]."""
        if image.bias is None:
            return _with_cells(weights, image.cells.mT)
        weights *= self._scale[:, :, None]
        mixed = _with_cells(weights, image.cells.mT) + image.bias.mT
        for written, rows in zip(self._weights, self._rows_by_heads(image), strict=True):
            mixed += (weights.flatten(2, 3) @ written.mT).unflatten(2, weights.shape[2:4]) @ rows
        return mixed

    def write(self, weights: torch.Tensor, values: torch.Tensor, spread: Spread) -> None:
        """Adds values [B, P, H, Q, D] to the cells by weights [B, P, H, Q, T], and normalises them."""
        weights = weights.flatten(2, 3)
        self._weights.append(weights.div_(self._scale) if self._weights else weights)
        self._values.append(F.pad(values, (0, 1), value=1))
        rows = self._rows(spread.outputs)
        squares = spread.squares
        for last, products in enumerate(spread.products):
            # The square of a sum: each write with the cells, with itself, and twice with each earlier one.
            pairs = [rows[last] @ rows[other].mT * (1 + (other < last)) for other in range(last + 1)]
            shared = _with_cells(self._values[last], products)
            terms = _sum_of_products(pairs, self._weights[: last + 1])
            terms.view(shared.shape).add_(shared)
            squares = squares + terms.mul_(self._weights[last]).sum(dim=2)
        variance = squares[:, :, None].clamp(min=0) / rows[0].shape[-1]
        self._scale = (variance + spread.epsilon / self._scale.float().square()).rsqrt().to(weights.dtype)

    def cells(self, image: SharedImage, prompts: slice) -> torch.Tensor:
        """For some of the prompts, the first N cells in full, as many as `image` has: [B, P, N, C]."""
        count = image.cells.shape[1]
        weights = [written[:, prompts, :, :count].contiguous().mT for written in self._weights]
        cells = _sum_of_products(weights, self._rows(image.outputs, prompts)).add_(image.cells[:, None])
        return torch.addcmul(image.bias[:, None], cells, self._scale[:, prompts, :, :count].mT, out=cells)

    def _rows(self, outputs: tuple[torch.Tensor, ...], prompts: slice = slice(None)) -> list[torch.Tensor]:
        """For each write, what a unit of each of its weights adds to a cell: [B, P, H * Q, C]."""
        return [
            torch.einsum("bphqd,hdc->bphqc", values[:, prompts], output).flatten(2, 3)
            for values, output in zip(self._values, outputs, strict=True)
        ]

    def _rows_by_heads(self, image: Projection) -> list[torch.Tensor]:
        return [split_heads(rows, image.cells.shape[1]) for rows in self._rows(image.outputs)]


def split_heads(tokens: torch.Tensor, heads: int) -> torch.Tensor:
    """[..., Q, H * D] -> [..., H, Q, D]."""
    return tokens.unflatten(-1, (heads, -1)).transpose(-3, -2)


def _by_heads(cells: torch.Tensor, heads: int) -> torch.Tensor:
    # Cells run along the last axis, so that sums and softmaxes over a few tokens vectorise well.
    return split_heads(cells, heads).mT.contiguous()


def _with_cells(prompted: torch.Tensor, shared: torch.Tensor) -> torch.Tensor:
    """[B, P, H, Q, X] @ [B, H, X, Y], without a copy of the second for each prompt."""
    product = prompted.transpose(1, 2).flatten(2, 3) @ shared
    return product.unflatten(2, (prompted.shape[1], -1)).transpose(1, 2)


def _sum_of_products(lefts: list[torch.Tensor], rights: list[torch.Tensor]) -> torch.Tensor:
    total = lefts[0] @ rights[0]
    for left, right in zip(lefts[1:], rights[1:], strict=True):
        total.flatten(0, 1).baddbmm_(left.flatten(0, 1), right.flatten(0, 1))
    return total


def _centre(rows: torch.Tensor) -> torch.Tensor:
    return rows - rows.mean(dim=-1, keepdim=True)
