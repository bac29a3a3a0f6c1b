"""Scores against true labels."""

from zerops_label.evaluation.evaluate import evaluate_run
from zerops_label.evaluation.scores import CategoryScores, LeftOut, Scores

__all__ = ["CategoryScores", "LeftOut", "Scores", "evaluate_run"]
