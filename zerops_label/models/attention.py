"""Scaled dot-product attention by the kernel that is fastest on the hardware."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN's: it spends a tenth of a second planning for each new size, and every shape has its own.
_FUSED_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def prefers_plain_products(device: torch.device, dtype: torch.dtype) -> bool:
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
    if not prefers_plain_products(queries.device, queries.dtype):
        with sdpa_kernel(_FUSED_KERNELS):
            return F.scaled_dot_product_attention(queries, keys, values, attn_mask=bias, scale=scale)
    scores = (queries * scale) @ keys.transpose(2, 3)
    return (scores if bias is None else scores.add_(bias)).softmax(dim=-1) @ values


def attend_by_heads(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    heads: int,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    """queries [B, Q, H * D], keys and values [B, K, H * D] -> [B, Q, H * D]."""
    queries, keys, values = (
        part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values)
    )
    return attend(queries, keys, values, queries.shape[-1] ** -0.5, bias).transpose(1, 2).flatten(2)
