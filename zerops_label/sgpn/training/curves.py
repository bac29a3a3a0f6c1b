"""The plot of a training's losses and scores."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zerops_label.evaluation.scores import METRICS
from zerops_label.sgpn.training.checkpoint import Epoch


def draw_curves(history: Sequence[Epoch], *, is_validated: bool) -> bytes:
    figure, numbers = Figure((10, 4), layout="constrained"), [epoch.number for epoch in history]
    losses, scores = figure.subplots(1, 2)
    for name in history[0].losses:
        losses.plot(numbers, [epoch.losses[name] for epoch in history], ".-", markersize=3, label=name)
    for key, name in METRICS.items():
        scores.plot(numbers, [epoch.scores[key] for epoch in history], ".-", markersize=3, label=name)
    losses.set(title="Training losses", yscale="log")
    scores.set(title=f"Scores on {'validation' if is_validated else 'training'} shapes", ylim=(0, 101))
    for axes in (losses, scores):
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.3)
        axes.legend()
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()
