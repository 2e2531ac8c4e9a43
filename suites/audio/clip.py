"""A clip as its source lists it, before any audio is read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Clip:
    #: For messages, and for the file of hypotheses.
    name: str
    #: A file, or a file's content.
    audio: Path | bytes
    transcript: str | None = None
    offset_s: float = 0.0
    #: None for up to the file's end.
    duration_s: float | None = None
    #: Those to mix. None for all.
    channels: tuple[int, ...] | None = None
