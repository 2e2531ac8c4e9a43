"""The TTS suite: text to speech of a fixed length, with models that are shaped like WhisperSpeech's.

T2S (text to semantic) generates 25 semantic tokens per second of speech. S2A (semantic to acoustic) turns them into
75 frames per second, with one token per quantizer in each frame. The vocoder turns those frames into a wave.
"""

from .planning import TtsSuite

suite = TtsSuite(__name__)
