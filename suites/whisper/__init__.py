"""The Whisper suite: transcribing real speech, with the word error rate beside every speed."""

from .planning import WhisperSuite

suite = WhisperSuite(__name__)
