"""Ways to choose tokens. Each takes a state, and the logits of the step that it last took."""

from collections.abc import Callable

import torch

import zerobind as zb

Choose = Callable[[torch.Tensor, int], torch.Tensor]


def likeliest(logits: torch.Tensor, step: int) -> torch.Tensor:
    return logits.argmax(-1)


def greedy(state: zb.State, logits: torch.Tensor, end: int, limit: int, choose: Choose = likeliest) -> list[list[int]]:
    texts: list[list[int]] = [[] for _ in logits]
    unfinished = texts
    for step in range(limit):
        tokens = choose(logits[:, -1], step)
        for text, token in zip(unfinished, tokens.tolist(), strict=True):
            text.append(token)
        rows = [row for row, text in enumerate(unfinished) if text[-1] != end]
        if not rows or step + 1 == limit:
            break
        if len(rows) < len(unfinished):
            state.select_rows(rows)
            tokens, unfinished = tokens[rows], [unfinished[row] for row in rows]
        logits = state(input_ids=tokens[:, None]).logits
    return texts


def beam_search(state: zb.State, logits: torch.Tensor, end: int, limit: int, width: int) -> list[list[int]]:
    """For each row, the best by mean log-probability among the first `width` texts to end."""
    count, words = len(logits), logits.shape[-1]
    beams: list[list[int]] = [[] for _ in logits]
    totals = logits.new_zeros(count, 1)
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in logits]
    for length in range(1, limit + 1):
        best = (totals + logits[:, -1].log_softmax(-1)).view(count, -1).topk(2 * width)
        going_on = []
        for row, (scores, places) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            options = [
                (s, row * len(beams) // count + p // words, p % words) for s, p in zip(scores, places, strict=True)
            ]
            if len(ended[row]) < width:
                last = [option for option in options[:width] if option[2] == end or length == limit]
                ended[row] += [(score / length, [*beams[parent], token]) for score, parent, token in last]
            going_on += [option for option in options if option[2] != end][:width]
        if all(len(texts) >= width for texts in ended):
            break
        beams = [[*beams[parent], token] for _, parent, token in going_on]
        totals = logits.new_tensor([[score] for score, _, _ in going_on])
        state.select_rows([parent for _, parent, _ in going_on])
        logits = state(input_ids=[beam[-1:] for beam in beams]).logits
    return [max(texts)[1] for texts in ended]
