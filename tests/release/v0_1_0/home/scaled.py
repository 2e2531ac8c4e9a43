"""A short-form backend whose loss is wrong, unless its option is set to 1."""

from speechbench_suites.rnnt.loss import rnnt_loss as exact_loss

OPTIONS = {"scale": 2.0}


def rnnt_loss(logits, targets, logit_lengths, target_lengths, blank):
    return exact_loss(logits, targets, logit_lengths, target_lengths, blank) * OPTIONS["scale"]
