"""Lists of names as the captions that grounding detectors read: `[CLS] seat . chair back . [SEP]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Caption:
    tokens: torch.Tensor  # [T] int64, with no padding
    owned: torch.Tensor  # [N, T] bool, the tokens of each of this caption's names
    first: int  # where its names start in the whole list


def write_captions(
    names: Sequence[str], tokenizer: Any, most_tokens: int, device: torch.device
) -> list[Caption]:
    """As few captions as hold all the names, in order. `tokenizer` is a BERT's."""
    stop = tokenizer.convert_tokens_to_ids(".")
    room = most_tokens - 2
    groups: list[list[list[int]]] = []
    used = room
    for name in names:
        # Within a name, these two would read as its end.
        words = name.replace(".", " ").replace("?", " ")
        tokens = tokenizer.encode(
            words, add_special_tokens=False, split_special_tokens=True, truncation=True, max_length=room - 1
        )
        phrase = [*(tokens or [tokenizer.unk_token_id]), stop]
        if used + len(phrase) > room:
            groups.append([])
            used = 0
        groups[-1].append(phrase)
        used += len(phrase)

    captions, first = [], 0
    for phrases in groups:
        pairs = [
            (token, -1 if token == stop else at) for at, phrase in enumerate(phrases) for token in phrase
        ]
        pairs = [(tokenizer.cls_token_id, -1), *pairs, (tokenizer.sep_token_id, -1)]
        tokens, owner = torch.tensor(pairs, device=device).T.contiguous()
        captions.append(Caption(tokens, owner == torch.arange(len(phrases), device=device)[:, None], first))
        first += len(phrases)
    return captions
