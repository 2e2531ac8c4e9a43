from ..loss import rnnt_loss

__all__ = ["rnnt_loss"]
