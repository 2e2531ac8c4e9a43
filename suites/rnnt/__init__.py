"""The RNN-T suite: a joiner, the transducer loss, and their gradients."""

from .planning import RnntSuite

suite = RnntSuite(__name__)
