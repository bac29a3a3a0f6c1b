"""The network with its optimiser: one step, and all that a checkpoint holds of them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from zerops_label.models.hardware import Hardware
from zerops_label.sgpn.losses import sgpn_losses
from zerops_label.sgpn.network import Sgpn
from zerops_label.sgpn.training.samples import Sample

_LONGEST_GRADIENT = 1.0
_WEIGHT_DECAY = 0.02
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Learner:
    def __init__(self, network: Sgpn, hardware: Hardware) -> None:
        self.network, self._hardware = network.to(hardware.device), hardware
        self._shared: nn.Module = self.network
        if torch.distributed.is_initialized():
            self._shared = DistributedDataParallel(self.network)
        self._optimiser = torch.optim.AdamW(
            self.network.parameters(), betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
        )

    def step(self, batch: Sample[Tensor], rate: float, alpha: float, share: float = 1) -> list[float] | None:
        """The three losses, or None if the gradient is not finite and nothing was learnt.

        `share` is this worker's number of shapes over the workers' mean.
        """
        heads = self._shared(batch.cloud, self._hardware.dtype)
        losses = torch.stack(sgpn_losses(heads, batch.targets, alpha))
        self._optimiser.zero_grad()
        (losses.sum() * share).backward()
        # Every worker has the same gradient by now, so all pass over the same steps.
        length = nn.utils.clip_grad_norm_(self.network.parameters(), _LONGEST_GRADIENT, foreach=True)
        if not length.isfinite():
            return None
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        return losses.tolist()

    def weights(self) -> dict[str, np.ndarray]:
        return {name: weight.cpu().numpy() for name, weight in self.network.state_dict().items()}

    def arrays(self) -> dict[str, np.ndarray]:
        return self.weights() | {
            f"{name}/{moment}": value.cpu().numpy()
            for name, weight in self.network.named_parameters()
            for moment, value in self._optimiser.state[weight].items()
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        tensors = {name: torch.tensor(array, device=self._hardware.device) for name, array in arrays.items()}
        self.network.load_state_dict({name: tensors[name] for name in self.network.state_dict()})
        for name, weight in self.network.named_parameters():
            if f"{name}/step" in tensors:
                self._optimiser.state[weight] = {moment: tensors[f"{name}/{moment}"] for moment in _MOMENTS}
