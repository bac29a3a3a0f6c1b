"""A linear layer in 8-bit integers, which a processor without bfloat16 multiplies twice as fast.

Each token is rounded over its own range, so its result never depends on the others in its batch.
"""

from typing import TYPE_CHECKING

import numba
import numpy as np
import torch
import torch.nn.functional as F

if TYPE_CHECKING:
    from zerops_label.models.layers import Norm

_LARGEST_WEIGHT = 64  # AVX2 adds two products in 16 bits, which 255 x 64 x 2 just fits
_USUAL_TOKENS = 256
_f4 = np.float32


def sample_picture(size: int) -> torch.Tensor:
    """[1, 3, size, size]: a shaded ball before a striped slab on white, which is enough like a view."""
    y, x = torch.meshgrid([torch.linspace(-1, 1, size)] * 2, indexing="ij")
    slab = ((x + y / 4).abs() < 0.7) & ((y - 0.3).abs() < 0.5)
    picture = torch.where(slab, 0.3 + 0.3 * (x * 6 % 2 > 1.5) + y / 8, 1)
    height = 0.25 - (x - 0.2).square() - (y + 0.3).square()
    ball = torch.tensor([0.8, 0.5, 0.3])[:, None, None] * (0.5 + height.abs().sqrt() - x / 4)
    return torch.where(height > 0, ball, picture)[None]


class Int8Linear:
    """Its first call must be on a fixed sample, from which it learns each channel's usual size.

    A few channels are hundreds of times the rest, and would leave those no precision. So each is scaled
    down, and its weights up, until both have the same share of the trouble (Xiao et al., SmoothQuant).
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, norm: "Norm | None", *, gelu: bool) -> None:
        """weight: [out, in]. The norm comes before the product, and the GELU after it."""
        self._unrounded: torch.Tensor | None = weight.float()
        self._bias, self._norm, self._gelu = bias.float().numpy(), norm, gelu

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        rows = tokens.reshape(-1, tokens.shape[-1]).contiguous()
        if self._unrounded is not None:
            self._round(self._unrounded, rows)
        eps = self._norm.eps if self._norm else -1.0
        rounded, low, step = _round_tokens(rows.numpy(), eps, self._centre, self._scale)
        operands = torch.from_numpy(rounded), 1.0, 0, self._packed, self._steps, self._zeros
        product = torch.ops.onednn.qlinear_pointwise(*operands, None, 1.0, 0, torch.float32, "none", [], "")
        _restore(product.numpy(), low, step, self._sums, self._bias, self._gelu)
        return product.view(*tokens.shape[:-1], product.shape[1])

    def _round(self, weight: torch.Tensor, sample: torch.Tensor) -> None:
        gain, shift = torch.ones(weight.shape[1]), torch.zeros(())
        if norm := self._norm:
            gain, shift, sample = norm.weight, norm.bias, F.layer_norm(sample, gain.shape, eps=norm.eps)
        # What tokens have in common goes through the unrounded weights.
        centre = sample.mean(dim=0)
        self._centre, self._bias = centre.numpy(), self._bias + (weight @ (centre * gain + shift)).numpy()
        size, reach = _column_sizes(sample.numpy()), _column_sizes(weight.numpy()) * gain.abs().numpy()
        # A channel that is quiet in the sample may not be so in the next picture.
        self._scale = np.sqrt((reach + 1e-3 * reach.mean() + 1e-12) / (size + size.mean() + 1e-12))
        rounded, steps, self._sums = _round_weights(weight.numpy(), gain.numpy() / self._scale)
        self._packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(rounded), [_USUAL_TOKENS, len(gain)])
        self._steps, self._zeros = torch.from_numpy(steps), torch.zeros(len(weight), dtype=torch.int64)
        self._unrounded = None


@numba.njit(cache=True, fastmath=True, nogil=True)
def _column_sizes(rows: np.ndarray) -> np.ndarray:
    squares = np.zeros(rows.shape[1], _f4)
    for i in range(len(rows)):
        for j in range(len(squares)):
            squares[j] += rows[i, j] * rows[i, j]
    for j in range(len(squares)):
        squares[j] = np.sqrt(squares[j])
    return squares


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _round_weights(weight: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of weight [out, in] x gain [in]: the integers, and each row's step and sum."""
    rounded = np.empty(weight.shape, np.int8)
    steps, sums = np.empty(len(weight), _f4), np.empty(len(weight), _f4)
    row = np.empty(len(gain), _f4)
    for i in range(len(weight)):
        for j in range(len(row)):
            row[j] = weight[i, j] * gain[j]
        low, high = _extremes(row)
        steps[i] = max(high, -low, _f4(1e-20)) / _LARGEST_WEIGHT
        inverse, total = _f4(1) / steps[i], _f4(0)
        for j in range(len(row)):
            whole = np.rint(row[j] * inverse)
            rounded[i, j] = np.int32(whole)
            total += whole
        sums[i] = total * steps[i]
    return rounded, steps, sums


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _round_tokens(
    tokens: np.ndarray, eps: float, centre: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bytes, and the `low` and `step` with which (token - centre) x scale = low + step x bytes.

    Unless `eps` is negative, each token is first brought to mean 0 and variance 1.
    """
    rounded = np.empty(tokens.shape, np.uint8)
    lows, steps = np.empty(len(tokens), _f4), np.empty(len(tokens), _f4)
    row = np.empty(len(scale), _f4)
    for i in range(len(tokens)):
        mean, squares, shrink = _f4(0), _f4(0), _f4(1)
        if eps >= 0:
            for j in range(len(row)):
                mean += tokens[i, j]
            mean /= _f4(len(row))
            for j in range(len(row)):
                squares += (tokens[i, j] - mean) * (tokens[i, j] - mean)
            shrink = _f4(1 / np.sqrt(squares / len(row) + eps))
        for j in range(len(row)):
            row[j] = ((tokens[i, j] - mean) * shrink - centre[j]) * scale[j]
        low, high = _extremes(row)
        step = max(high - low, _f4(1e-20)) / _f4(255)
        inverse = _f4(1) / step
        for j in range(len(row)):
            rounded[i, j] = np.int32((row[j] - low) * inverse + _f4(0.5))
        lows[i], steps[i] = low, step
    return rounded, lows, steps


@numba.njit(cache=True, fastmath=True, nogil=True)
def _restore(
    product: np.ndarray, low: np.ndarray, step: np.ndarray, sums: np.ndarray, bias: np.ndarray, gelu: bool
) -> None:
    for i in range(len(product)):
        row, a, b = product[i], step[i], low[i]
        if gelu:
            for j in range(len(row)):
                row[j] = _gelu(row[j] * a + sums[j] * b + bias[j])
        else:
            for j in range(len(row)):
                row[j] = row[j] * a + sums[j] * b + bias[j]


@numba.njit(inline="always")
def _gelu(x: np.float32) -> np.float32:
    """Within 0.0003, by a least-squares fit of the normal distribution on -4..4."""
    t = min(max(x, _f4(-4)), _f4(4))
    s = t * t
    tail = _f4(-8.1868713e-4) + s * (_f4(4.8453269e-5) + s * (_f4(-1.6239831e-6) + s * _f4(2.3276913e-8)))
    return x * (
        _f4(0.5) + t * (_f4(0.39790972) + s * (_f4(-0.06461571) + s * (_f4(8.7937446e-3) + s * tail)))
    )


@numba.njit(inline="always")
def _extremes(row: np.ndarray) -> tuple[np.float32, np.float32]:
    """Floats sort as these integers do, and a search among integers is vectorised."""
    bits = row.view(np.int32)
    low, high = np.int32(2**31 - 1), np.int32(-(2**31))
    for j in range(len(bits)):
        key = np.int32(bits[j] ^ (bits[j] >> 31 & 0x7FFFFFFF))
        low, high = np.minimum(low, key), np.maximum(high, key)
    return (
        np.int32(low ^ (low >> 31 & 0x7FFFFFFF)).view(_f4),
        np.int32(high ^ (high >> 31 & 0x7FFFFFFF)).view(_f4),
    )
