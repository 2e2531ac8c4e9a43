"""Loading the clips of a source. Each clip is converted once, and then found in the cache by its content."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from speechbench import UsageError
from speechbench.io import cached_folder

from .clip import Clip
from .convert import convert
from .data_sets import is_remote
from .sources import list_clips
from .store import save_samples

# Raise this when the conversion changes, so that no run uses samples that were converted in the earlier way.
_CONVERSION_VERSION = 1
_CLIPS_PER_PROGRESS_LINE = 500
_SAMPLES = "samples.npy"
_LISTING = "clips.json"


class Converted(NamedTuple):
    name: str
    #: The path to give to `load_samples`.
    file: str
    transcript: str | None


def load_corpus(source: str, limit: int | None) -> list[Converted]:
    """Return the first `limit` clips of `source`, or all of them if `limit` is None."""
    if is_remote(source):
        return _load_remote(source, limit)
    file_hash = functools.cache(_file_hash)  # A long recording may hold many clips.
    corpus = []
    for clip in _first_clips(source, limit):
        content = file_hash(clip.audio) if isinstance(clip.audio, Path) else hashlib.sha256(clip.audio).hexdigest()
        key = (_CONVERSION_VERSION, content, clip.offset_s, clip.duration_s, clip.channels)
        folder = cached_folder("audio", key, functools.partial(_save_clip, clip))
        corpus.append(Converted(clip.name, str(folder / _SAMPLES), clip.transcript))
    return corpus


def _save_clip(clip: Clip, folder: Path) -> None:
    save_samples(folder / _SAMPLES, convert(clip))


def _load_remote(source: str, limit: int | None) -> list[Converted]:
    """A hub data set is cached as a whole and by its name, because only downloading it would tell its content."""

    def download(folder: Path) -> None:
        listing = []
        for index, clip in enumerate(_first_clips(source, limit)):
            save_samples(folder / f"{index}.npy", convert(clip))
            listing.append((clip.name, f"{index}.npy", clip.transcript))
        (folder / _LISTING).write_text(json.dumps(listing))

    folder = cached_folder("audio", (_CONVERSION_VERSION, source, limit), download)
    listing = json.loads((folder / _LISTING).read_bytes())
    return [Converted(name, str(folder / file), transcript) for name, file, transcript in listing]


def _first_clips(source: str, limit: int | None) -> Iterator[Clip]:
    count = 0
    for count, clip in enumerate(itertools.islice(list_clips(source), limit), start=1):
        yield clip
        if count % _CLIPS_PER_PROGRESS_LINE == 0:
            print(f"Read {count:,} clips", file=sys.stderr)
    if count == 0:
        raise UsageError(f"{source} holds no audio.")
    if limit and count < limit:
        raise UsageError(f"clips={limit} is out of range: {source} has {count}.")


def _file_hash(file: Path) -> str:
    sha = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                sha.update(block)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}.") from None
    return sha.hexdigest()
