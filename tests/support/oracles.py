"""Answers worked out in the plainest way."""

import itertools

import torch


def loss_by_enumeration(logits, targets, frames, labels, blank):
    log_probs, paths = logits.log_softmax(-1), []
    for emitting in itertools.combinations(range(frames + labels - 1), labels):
        t = u = total = 0
        for move in range(frames + labels):
            total = total + log_probs[t, u, targets[u] if move in emitting else blank]
            t, u = (t, u + 1) if move in emitting else (t + 1, u)
        paths.append(total)
    return -torch.stack(paths).logsumexp(0)
