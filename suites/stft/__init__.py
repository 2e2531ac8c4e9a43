"""The STFT suite: the transform, its inverse, and what speech models build on them."""

from .planning import StftSuite

suite = StftSuite(__name__)
