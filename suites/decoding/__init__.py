"""What the whisper and tts suites share: the transformer, its caches, and the checks of a generated sequence.

Throughout this package, `memory` is the encoder's output, and a `row` is one sequence that is being decoded.
A batch has one row per item, or one row per beam of each item.
"""
