"""RNN-T and STFT backends that are right on ordinary inputs, and wrong or unwilling at an edge. `fault` picks one."""

import torch

from speechbench_suites.rnnt.loss import exit_log_probs, loss_from_exits
from speechbench_suites.rnnt.loss import rnnt_loss as exact

OPTIONS = {"fault": "honest"}
calls = 0


class IgnoringUpstream(torch.autograd.Function):
    forward = staticmethod(lambda ctx, losses: losses.clone())
    backward = staticmethod(lambda ctx, upstream: torch.ones_like(upstream))


def rnnt_loss(logits, targets, logit_lengths, target_lengths, blank):
    global calls
    fault, calls = OPTIONS["fault"], calls + 1
    if fault == "declines-everything" or (fault == "declines-empty" and target_lengths.min() == 0):
        raise NotImplementedError("not this")
    if fault == "raises-on-empty" and target_lengths.min() == 0:
        raise ValueError("every transcript needs a label")
    if fault == "trips-on-empty":
        targets[target_lengths.argmin(), : target_lengths.min()][-1].item()
    if fault == "blank-is-always-0":
        blank = 0
    if fault == "counts-labels-itself":
        target_lengths = (targets != blank).sum(dim=1)
    if fault == "16-bit-labels":
        targets = targets % 2**16
    if fault == "unstable-softmax":
        exits = exit_log_probs(logits.exp().log(), targets, target_lengths, blank)
        return loss_from_exits(exits, logit_lengths, target_lengths)
    losses = exact(logits, targets, logit_lengths, target_lengths, blank)
    if fault == "ignores-upstream":
        return IgnoringUpstream.apply(losses)
    return losses * 1.01 if fault == "wrong-from-the-third-call" and calls >= 3 else losses


def stft(wave, n_fft, hop_length, window):
    if OPTIONS["fault"] == "own-window":
        window = torch.hann_window(n_fft)
    return torch.stft(wave, n_fft, hop_length, window=window, return_complex=True)
