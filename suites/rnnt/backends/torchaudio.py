import torch
from torch import Tensor
from torchaudio import functional


def rnnt_loss(logits: Tensor, targets: Tensor, logit_lengths: Tensor, target_lengths: Tensor, blank: int) -> Tensor:
    if logits.dtype not in (torch.float32, torch.float16):
        raise NotImplementedError("torchaudio supports only fp32 and fp16")
    losses: Tensor = functional.rnnt_loss(logits, targets, logit_lengths, target_lengths, blank, reduction="none")
    return losses
