"""The band-split suite: BS-RoFormer, for inference and training."""

from .planning import BandsplitSuite

suite = BandsplitSuite(__name__)
