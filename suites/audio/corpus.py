"""A source's clips, each converted once and kept in the cache by its content."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from speechbench import UsageError
from speechbench.io.files import cache_folder, write_atomically

from .clip import Clip
from .convert import convert
from .data_sets import is_remote
from .sources import list_clips
from .store import load_samples, save_samples

# Raised when the conversion changes, so that no run meets samples from before.
_CONVERSION = 1
_SAY_EVERY_CLIPS = 500


class Converted(NamedTuple):
    name: str
    #: For `load_samples`.
    file: str
    transcript: str | None


def load_corpus(source: str, limit: int | None) -> list[Converted]:
    """The first `limit` clips, or all."""
    # A hub data set would have to be downloaded again only to learn what it holds.
    listing = cache_folder("audio") / f"{_key(source, limit)}.json" if is_remote(source) else None
    with contextlib.suppress(Exception):  # Missing or damaged.
        if listing and all(_is_whole(Path(each[1])) for each in json.loads(listing.read_bytes())):
            return [Converted(*each) for each in json.loads(listing.read_bytes())]
    corpus = list(_convert_all(itertools.islice(list_clips(source), limit)))
    if not corpus:
        raise UsageError(f"{source} holds no audio.")
    if limit and len(corpus) < limit:
        raise UsageError(f"clips={limit} is out of range: {source} has {len(corpus)}.")
    if listing:
        write_atomically(listing, json.dumps(corpus))
    return corpus


def _convert_all(clips: Iterable[Clip]) -> Iterator[Converted]:
    folder = cache_folder("audio")
    file_hash = functools.cache(_file_hash)  # A long recording may hold many clips.
    for count, clip in enumerate(clips, start=1):
        content = file_hash(clip.audio) if isinstance(clip.audio, Path) else hashlib.sha256(clip.audio).hexdigest()
        file = folder / f"{_key(content, clip.offset_s, clip.duration_s, clip.channels)}.npz"
        if not _is_whole(file):
            save_samples(file, convert(clip))
        if count % _SAY_EVERY_CLIPS == 0:
            print(f"Read {count:,} clips", file=sys.stderr)
        yield Converted(clip.name, str(file), clip.transcript)


def _key(*parts: object) -> str:
    return hashlib.sha256(repr((_CONVERSION, *parts)).encode()).hexdigest()[:32]


def _file_hash(file: Path) -> str:
    sha = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                sha.update(block)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}.") from None
    return sha.hexdigest()


def _is_whole(file: Path) -> bool:
    with contextlib.suppress(Exception):
        return len(load_samples(file)) > 0
    return False
