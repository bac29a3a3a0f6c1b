"""Each stage's time on one core, beside its limit: its matrix products at that core's best rate.

python -m benchmarks.limits SHAPES --parts-file FILE [--every 10]
"""

import argparse
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

from benchmarks.measured import seconds_of
from zerops_label import Labeller
from zerops_label.inputs import find_shapes, read_parts_file
from zerops_label.timing import StageTimer

_INTEGERS = torch.ops.onednn.qlinear_pointwise
_UNKNOWN_TO_TORCH = {
    _INTEGERS: lambda tokens, *_, out_shape, **__: 2 * tokens[1] * out_shape.numel(),
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda *given, **_: sdpa_flop_count(
        *given[:3]
    ),
}
_SIDE = 1536


class StageCounter(StageTimer):
    def __init__(self, mode: FlopCounterMode) -> None:
        super().__init__()
        self.operations: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._mode = mode

    def _switch_to(self, name: str | None) -> str | None:
        left = super()._switch_to(name)
        for operator, count in self._mode.flop_counts.pop("Global", {}).items():
            self.operations[left]["int8" if operator == _INTEGERS else "float"] += count
        return left


def best_rates(dtype: torch.dtype) -> dict[str, float]:
    """Operations a second, in a product of large matrices."""
    floats, integers = torch.randn(_SIDE, _SIDE, dtype=dtype), torch.ones(_SIDE, _SIDE, dtype=torch.uint8)
    packed = torch.ops.onednn.qlinear_prepack(integers.char(), [_SIDE, _SIDE])
    operands = integers, 1.0, 0, packed, torch.ones(_SIDE), torch.zeros(_SIDE, dtype=torch.int64)
    products = {
        "float": partial(torch.mm, floats, floats.T),
        "int8": partial(_INTEGERS, *operands, None, 1.0, 0, torch.float32, "none", [], ""),
    }
    return {kind: 2 * _SIDE**3 / min(seconds_of(each) for _ in range(10)) for kind, each in products.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--parts-file", type=Path, required=True)
    parser.add_argument("--every", type=int, default=10, help="take only every Nth shape")
    given = parser.parse_args()
    torch.set_num_threads(1)
    names = read_parts_file(given.parts_file)
    sources = find_shapes([given.shapes], category=None, by_folder=True)[:: given.every]

    labeller, mode = Labeller(device="cpu"), FlopCounterMode(display=False, custom_mapping=_UNKNOWN_TO_TORCH)
    labeller.timer = counter = StageCounter(mode)
    labeller.load(namer=True)
    seconds: Counter[str] = Counter()
    for source in sources:
        label = partial(labeller.label, source.path, names[source.category], category=source.category)
        label()  # reads the names, which a large run does only once
        counter.take()
        label()
        seconds.update(counter.take())
        with mode:
            label()

    rates = best_rates(labeller.hardware.dtype)
    print(
        f"{len(sources)} shapes. {labeller.hardware.dtype}: {rates['float'] / 1e9:.0f} G operations a second;"
    )
    print(f"int8: {rates['int8'] / 1e9:.0f}. For a shape:")
    print(f"{'':10}{'G float':>9}{'G int8':>9}{'limit s':>9}{'taken s':>9}")
    counter.operations["all"], seconds["all"] = sum(counter.operations.values(), Counter()), seconds.total()
    for stage, taken in seconds.items():
        counts = counter.operations[stage]
        limit = sum(count / rates[kind] for kind, count in counts.items())
        figures = counts["float"] / 1e9, counts["int8"] / 1e9, limit, taken
        print(f"{stage:10}", *(f"{each / len(sources):8.2f}" for each in figures))


if __name__ == "__main__":
    main()
