"""Scaled dot-product attention by the kernel that is fastest on the hardware."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from zerops_label.models.hardware import in_pieces

# Not cuDNN's: it spends a tenth of a second planning for each new size, and every shape has its own.
_FUSED_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _prefers_plain_products(device: torch.device, dtype: torch.dtype) -> bool:
    """PyTorch's fused CPU kernel does bfloat16 at the speed of float32; two plain products do not."""
    return device.type == "cpu" and dtype == torch.bfloat16


def attend(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    scale: float,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    """queries [B, H, Q, D], keys and values [B, H, K, D] -> [B, H, Q, D]."""
    if not _prefers_plain_products(queries.device, queries.dtype):
        # The choice holds for the whole process, and on the CPU several threads come here.
        with sdpa_kernel(_FUSED_KERNELS) if queries.is_cuda else nullcontext():
            return F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias, scale=scale)
    if bias is not None:
        return ((queries * scale) @ keys.mT).add_(bias).softmax(dim=-1) @ values
    heads = queries.shape[:2]
    queries, keys, values = (part.flatten(0, 1)[:, None] for part in (queries * scale, keys, values))
    mixed = values.new_empty(*queries.shape[:3], values.shape[3])
    for piece in attention_pieces(queries, keys):
        mixed[piece] = (queries[piece] @ keys[piece[0]].mT).softmax(dim=-1) @ values[piece[0]]
    return mixed.view(*heads, *mixed.shape[2:])


def attention_pieces(queries: torch.Tensor, keys: torch.Tensor) -> list[tuple[slice, slice, slice]]:
    """Indices into queries [B, H, Q, D] whose scores are few enough to hold at once."""
    batch, heads, count, _ = queries.shape
    scores_a_query = heads * keys.shape[2]
    return [
        (some, slice(None), rows)
        for some in in_pieces(batch, count * scores_a_query, queries.device)
        for rows in in_pieces(count, scores_a_query, queries.device)
    ]


def attend_by_heads(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, heads: int
) -> torch.Tensor:
    """queries [B, Q, H * D], keys and values [B, K, H * D] -> [B, Q, H * D]."""
    queries, keys, values = (
        part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values)
    )
    return attend(queries, keys, values, queries.shape[-1] ** -0.5).transpose(1, 2).flatten(2)
