"""The RNN-T joiner and loss in one differentiable function, which never holds the logits of a whole lattice."""

from .function import fused_rnnt_loss

__all__ = ["fused_rnnt_loss"]
