import warp_rnnt
from torch import Tensor


def rnnt_loss(logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor, blank: int) -> Tensor:
    log_probs = logits.float().log_softmax(-1)
    losses: Tensor = warp_rnnt.rnnt_loss(
        log_probs, targets, logit_lengths, target_lengths, reduction="none", blank=blank, gather=True
    )
    return losses
