"""Class Non-highest Vote Penalty: from a matrix of votes to one name for each part."""

import torch


def penalise(votes: torch.Tensor) -> torch.Tensor:
    """In each row of [C, P], the highest vote stays, one of at least half that is halved, the rest go."""
    highest = votes.amax(dim=1, keepdim=True)
    return torch.where(votes == highest, votes, torch.where(votes >= highest / 2, votes / 2, 0))


def choose_names(votes: torch.Tensor, cnvp: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
    """Each part's name [P], -1 for none, and the vote that won it [P]."""
    vote, name = (penalise(votes) if cnvp else votes).max(dim=0)
    return torch.where(vote > 0, name, -1), vote
