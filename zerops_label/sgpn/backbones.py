"""PointNet++ and PointNet. Each reads the context once, and then gives WIDTH features for any query.

They normalise each point by itself, where the papers normalise over the batch. So a shape's labels depend
on no other shape, and small batches and several workers train as one large batch would.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from zerops_label.sgpn.cloud import FEATURES, LEVELS, NEIGHBOURS, Cloud

WIDTH = 128
_WAVES = (2.0, 4.0, 8.0, 16.0)  # radians a unit; a plain network is slow to learn fine steps in place
_INPUTS = FEATURES + 6 * len(_WAVES)


def layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *(step for a, b in pairwise(widths) for step in (nn.Linear(a, b), nn.LayerNorm(b), nn.ReLU(True)))
    )


class PointNet(nn.Module):
    def __init__(self, categories: int) -> None:
        super().__init__()
        self.own = layers(_INPUTS, 64, 64)
        self.whole = _Whole(64, categories)
        self.joined = layers(64 + 256, 256, WIDTH)

    def read(self, cloud: Cloud[Tensor]) -> Tensor:
        return self.whole(self.own(_with_waves(cloud.context[:, : LEVELS[1]])), cloud.category)

    def answer(self, whole: Tensor, cloud: Cloud[Tensor], asked: slice) -> Tensor:
        own = self.own(_with_waves(cloud.queries[:, asked]))
        return self.joined(torch.cat([own, whole.expand(-1, own.shape[1], -1).to(own)], dim=2))


class PointNet2(nn.Module):
    def __init__(self, categories: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [_Abstraction(FEATURES, 32, 64), _Abstraction(64, 64, 128), _Abstraction(128, 128, 256)]
        )
        self.whole = _Whole(256, categories)
        self.spread = layers(256 + 256, 256)
        self.up = nn.ModuleList(
            [_Propagation(128, _INPUTS, WIDTH), _Propagation(128, 64, 128), _Propagation(256, 128, 128)]
        )

    def read(self, cloud: Cloud[Tensor]) -> Tensor:
        places = cloud.context[..., :3]
        own = [cloud.context]
        for abstraction, neighbours in zip(self.down, cloud.neighbours, strict=True):
            own.append(abstraction(own[-1], places, neighbours))
        coarsest = own.pop()
        whole = self.whole(coarsest, cloud.category).expand(-1, LEVELS[-1], -1)
        features = self.spread(torch.cat([coarsest, whole.to(coarsest)], dim=2))
        for level in reversed(range(1, len(self.up))):
            here, sources, shares = places[:, : LEVELS[level]], cloud.sources[level], cloud.shares[level]
            features = self.up[level](features, places, own[level], here, sources, shares)
        return features

    def answer(self, centres: Tensor, cloud: Cloud[Tensor], asked: slice) -> Tensor:
        queries, sources, shares = (
            each[:, asked] for each in (cloud.queries, cloud.sources[0], cloud.shares[0])
        )
        return self.up[0](
            centres, cloud.context[..., :3], _with_waves(queries), queries[..., :3], sources, shares
        )


class _Abstraction(nn.Module):
    """The first layer is linear, so it is applied to each point once, before they are gathered."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.of_point = nn.Linear(inputs, hidden)
        self.of_offset = nn.Linear(3, hidden, bias=False)
        self.of_pair = nn.Linear(hidden, outputs, bias=False)
        self.of_centre = nn.Linear(_INPUTS - FEATURES + 3, outputs)
        self.norm = nn.LayerNorm(outputs)
        self.after = layers(outputs, outputs)

    def forward(self, features: Tensor, places: Tensor, neighbours: Tensor) -> Tensor:
        centres = places[:, : neighbours.shape[1]]
        offsets = (_gather(places, neighbours) - centres[:, :, None]) * (centres.shape[1] ** 0.5 / 2)
        pairs = self.of_pair((_gather(self.of_point(features), neighbours) + self.of_offset(offsets)).relu_())
        # As a picture with its channels last, whose pooling is the fastest that torch has on a CPU.
        pooled = functional.max_pool2d(pairs.permute(0, 3, 1, 2), (1, NEIGHBOURS)).permute(0, 2, 3, 1)
        pooled = self.norm(pooled.flatten(1, 2) + self.of_centre(_with_waves(centres)))
        return pooled + self.after(pooled)


class _Whole(nn.Module):
    """[B, 1, 256] for the whole shape and its category."""

    def __init__(self, inputs: int, categories: int) -> None:
        super().__init__()
        self.before = layers(inputs, 256)
        self.category = nn.Embedding(categories, 256)
        self.after = layers(256, 256)

    def forward(self, features: Tensor, category: Tensor) -> Tensor:
        return self.after(self.before(features).amax(dim=1) + self.category(category))[:, None]


class _Propagation(nn.Module):
    def __init__(self, coarse: int, own: int, outputs: int) -> None:
        super().__init__()
        self.of_coarse = nn.Linear(coarse, outputs, bias=False)
        self.of_own = nn.Linear(own + 3, outputs)
        self.norm = nn.LayerNorm(outputs)
        self.after = layers(outputs, outputs)

    def forward(
        self, coarse: Tensor, places: Tensor, own: Tensor, here: Tensor, sources: Tensor, shares: Tensor
    ) -> Tensor:
        def blend(values: Tensor) -> Tensor:
            return (_gather(values, sources) * shares[..., None].to(values)).sum(dim=2, dtype=values.dtype)

        # The step from the coarser surface is what shows a knob on a panel.
        step = (here - blend(places)) * coarse.shape[1] ** 0.5
        joined = self.norm(blend(self.of_coarse(coarse)) + self.of_own(torch.cat([own, step.to(own)], dim=2)))
        return joined + self.after(joined.relu())


def _gather(values: Tensor, index: Tensor) -> Tensor:
    """[B, N, D] and [B, M, K] -> [B, M, K, D]."""
    starts = torch.arange(len(values), device=index.device)[:, None, None] * values.shape[1]
    return values.flatten(0, 1).index_select(0, (index + starts).flatten()).view(*index.shape, -1)


def _with_waves(features: Tensor) -> Tensor:
    angles = (features[..., :3, None] * features.new_tensor(_WAVES)).flatten(-2)
    return torch.cat([features, angles.sin() / 3, angles.cos() / 3], dim=-1)


BACKBONES: dict[str, type[PointNet2] | type[PointNet]] = {"pointnet2": PointNet2, "pointnet": PointNet}
