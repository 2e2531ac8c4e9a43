"""The TTS suite: WhisperSpeech's two transformers and its vocoder, generating forced lengths."""

from .planning import TtsSuite

suite = TtsSuite(__name__)
