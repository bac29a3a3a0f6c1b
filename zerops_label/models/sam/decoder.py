"""The prompt encoder and mask decoder of both SAMs. The arithmetic is the stock one, in another order.

Letters: B views, P prompts a view, T cells of which N are drawn, Q tokens of a prompt.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F

from zerops_label.models.hardware import in_pieces
from zerops_label.models.layers import Weights
from zerops_label.models.sam.cells import CellFeatures, Cells
from zerops_label.models.sam.decoder_layers import MASKS, Attention, read_decoder
from zerops_label.models.sam.image import Projection, PromptedImage, SharedImage, Spread, split_heads


@dataclass(frozen=True)
class _Reading:
    keys: Projection
    values: Projection
    padding: torch.Tensor | None  # [B, 1, 1, 1, T], to add to the scores


@dataclass(frozen=True)
class _Writing:
    queries: Projection
    spread: Spread


@dataclass(frozen=True)
class PreparedViews:
    """All of the decoder's work that no prompt changes."""

    blocks: list[tuple[_Reading, _Writing]]
    last_reading: _Reading
    doubled: SharedImage  # the drawn cells through the first upscaling
    fine: torch.Tensor  # [B, 1, N * 4 or 1, 128], added in the second


class Decoder:
    def __init__(self, sam: Weights) -> None:
        self._layers = layers = read_decoder(sam)
        prompts, decoder = sam / "prompt_encoder", sam / "mask_decoder"
        # Rounded frequencies would shift the phase of every position.
        frequencies = sam.stored("shared_image_embedding.positional_embedding")
        self._frequencies = frequencies.to(sam.hardware.device, torch.float32, copy=True)
        # Row 1 marks a click inside the mask. SAM 1 keeps each row as a table of its own.
        self._inside = (
            prompts["point_embed.weight"][1] if layers.is_second else prompts["point_embed.1.weight"][0]
        )
        self._no_click = prompts["not_a_point_embed.weight"]
        self._no_mask = prompts["no_mask_embed.weight"][0]
        presence = ["obj_score_token"] if layers.is_second else []
        self._output_tokens = torch.cat(
            [decoder[f"{name}.weight"] for name in (*presence, "iou_token", "mask_tokens")]
        )
        answers = [len(presence), *(len(presence) + 1 + mask for mask in MASKS)]
        self._answers = torch.tensor(answers, device=self._inside.device)

    def prepare(self, features: CellFeatures, cells: Cells) -> PreparedViews:
        coarse, places, padding = features.coarse, self._encode_place(cells.centres()), None
        if cells.padding is not None:
            padding = torch.where(cells.padding, -torch.inf, 0).to(coarse.dtype)[:, None, None, None]

        def reading(attention: Attention, image: SharedImage) -> _Reading:
            keys = Projection.of(image, attention.keys, attention.heads, places).levelled()
            return _Reading(keys, Projection.of(image, attention.values, attention.heads), padding)

        image = SharedImage(coarse, (), self._no_mask)
        blocks = []
        for block in self._layers.blocks:
            attention, norm = block.write, block.norms[3]
            queries = Projection.of(image, attention.queries, attention.heads, places)
            written = image.written(attention.output, attention.heads)
            blocks.append((reading(block.read, image), _Writing(queries, Spread.of(written, norm.eps))))
            image = written.normed(norm)

        first, second = self._layers.upscales
        middle, fine = (
            bias[None, None] if extra is None else extra.view(len(extra), -1, len(bias)) + bias
            for extra, bias in [(features.middle, first.bias), (features.fine, second.bias)]
        )
        doubled = replace(image, cells=image.cells[:, : cells.drawn]).project(first.weight, middle)
        return PreparedViews(blocks, reading(self._layers.last_read, image), doubled, fine[:, None])

    def decode(self, views: PreparedViews, clicks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For clicks [B, P, K, 2] in 0..1: logits [B, N * 16, P, 3] and predicted IoU [B, P, 3], float32."""
        batch, count = clicks.shape[:2]
        prompts = torch.cat(
            [
                self._output_tokens.expand(batch, count, -1, -1),
                self._encode_place(clicks) + self._inside,
                self._no_click.expand(batch, count, -1, -1),
            ],
            dim=2,
        )
        _, heads, _, cells = views.last_reading.keys.cells.shape
        drawn = views.doubled.cells.shape[1]
        logits = torch.empty(batch, count, len(MASKS), drawn * 16, device=clicks.device, dtype=prompts.dtype)
        quality = torch.empty(batch, count, len(MASKS), device=clicks.device)
        hypernetworks = self._layers.hypernetworks
        for some in in_pieces(count, batch * heads * prompts.shape[2] * cells, clicks.device):
            image = PromptedImage()
            iou_token, *mask_tokens = self._transform(views, prompts[:, some], image).unbind(2)
            quality[:, some] = self._layers.quality(iou_token)[..., MASKS[0] :]
            kernels = torch.stack([net(x) for net, x in zip(hypernetworks, mask_tokens, strict=True)], dim=2)
            for few in in_pieces(kernels.shape[1], batch * drawn * 4 * views.fine.shape[-1], clicks.device):
                upscaled = self._upscale(image.cells(views.doubled, few), views.fine)
                logits[:, some][:, few] = kernels[:, few] @ upscaled.mT
        return logits.flatten(1, 2).mT.contiguous().float().unflatten(2, (count, len(MASKS))), quality

    def _transform(self, views: PreparedViews, prompt: torch.Tensor, image: PromptedImage) -> torch.Tensor:
        """The two-way transformer. It writes to `image`, and gives the IoU's and the masks' tokens."""
        layers, tokens = self._layers, prompt
        for block, (reading, writing) in zip(layers.blocks, views.blocks, strict=True):
            if block is layers.blocks[0]:
                tokens = block.norms[0](block.own(tokens, tokens))
            else:
                tokens = block.norms[0](tokens + block.own(tokens + prompt, tokens))
            tokens = block.norms[1](tokens + _read(block.read, tokens + prompt, image, reading))
            tokens = block.norms[2](tokens + block.mlp(tokens))
            _write(block.write, tokens + prompt, tokens, image, writing)
        tokens, prompt = tokens[:, :, self._answers], prompt[:, :, self._answers]
        return layers.last_norm(tokens + _read(layers.last_read, tokens + prompt, image, views.last_reading))

    def _upscale(self, doubled: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
        """[B, P, N, 4 * 64] -> [B, P, N * 16, 32]."""
        second, batch = self._layers.upscales[1].weight, doubled.shape[:2]
        doubled = F.gelu(self._layers.upscale_norm(doubled.view(*batch, -1, second.shape[1])))
        return F.gelu(F.linear(doubled, second).add_(fine)).view(*batch, -1, len(second) // 4)

    def _encode_place(self, xy: torch.Tensor) -> torch.Tensor:
        angles = 2 * torch.pi * (2 * xy - 1) @ self._frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=-1).to(self._inside.dtype)


def _read(
    attention: Attention, tokens: torch.Tensor, image: PromptedImage, reading: _Reading
) -> torch.Tensor:
    """Tokens [B, P, Q, C] attend to the image."""
    queries = split_heads(attention.queries(tokens) * attention.scale, attention.heads)
    scores = image.scores(queries, reading.keys)
    if reading.padding is not None:
        scores += reading.padding
    mixed = image.mix(scores.softmax(dim=4), reading.values)
    return attention.output(mixed.transpose(2, 3).flatten(3))


def _write(
    attention: Attention, placed: torch.Tensor, tokens: torch.Tensor, image: PromptedImage, writing: _Writing
) -> None:
    """The image attends to the tokens [B, P, Q, C]."""
    keys = split_heads(attention.keys(placed) * attention.scale, attention.heads)
    weights = image.scores(keys, writing.queries).softmax(dim=3)
    image.write(weights, split_heads(attention.values(tokens), attention.heads), writing.spread)
