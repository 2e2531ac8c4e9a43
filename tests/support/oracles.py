"""Expected answers, computed by the most direct method and with none of the code under test."""

import itertools

import torch


def loss_by_enumeration(logits, targets, frames, labels, blank):
    """The RNN-T loss of one utterance, as a sum over every path through its (T, U) lattice."""
    log_probs, paths = logits.log_softmax(-1), []
    for emitting in itertools.combinations(range(frames + labels - 1), labels):
        t = u = total = 0
        for move in range(frames + labels):
            total = total + log_probs[t, u, targets[u] if move in emitting else blank]
            t, u = (t, u + 1) if move in emitting else (t + 1, u)
        paths.append(total)
    return -torch.stack(paths).logsumexp(0)
