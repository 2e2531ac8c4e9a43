"""What Whisper and WhisperSpeech share: the transformer, its caches, and how a generated sequence is judged."""
