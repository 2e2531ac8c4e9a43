"""An RNN-T backend that declares int8, and whose losses are too large by the share `excess`."""

from speechbench_suites.rnnt.loss import rnnt_loss as exact

PRECISION = "int8"
OPTIONS = {"excess": 0.0}


def rnnt_loss(logits, targets, logit_lengths, target_lengths, blank):
    return exact(logits, targets, logit_lengths, target_lengths, blank) * (1 + OPTIONS["excess"])
