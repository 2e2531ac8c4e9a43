"""Listing the clips of a file, a folder, a LibriSpeech tree, a manifest or a data set."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from speechbench import UsageError
from speechbench.io import read_lines, read_table, require_decoded

from .clip import Clip
from .data_sets import HUB_PREFIX, hub_clips, parquet_clips
from .manifests import TRANSCRIPT_KEYS, explained, manifest_clips

_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".sph")
# libsndfile cannot read these. They are listed so that they are refused by name, and not passed over.
_OTHER_AUDIO = (".m4a", ".aac", ".mp4", ".wma", ".webm", ".amr")
_TABLES = (".csv", ".tsv")
_MANIFESTS = (".json", ".jsonl")


def list_clips(source: str) -> Iterator[Clip]:
    if source.startswith(HUB_PREFIX):
        return hub_clips(source)
    path = Path(source)
    if path.is_dir():
        return _folder_clips(path)
    if kind_of(path) in _TABLES:
        return _table_clips(path)
    if kind_of(path) in _MANIFESTS:
        return manifest_clips(path)
    return parquet_clips(path) if kind_of(path) == ".parquet" else iter([Clip(path.name, path)])


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _folder_clips(folder: Path) -> Iterator[Clip]:
    """List the clips that the folder's metadata names, in that order, and then its other audio files."""
    files = _files_under(folder)
    listed = [clip for file in files for clip in _listed_by(file)]
    named = {os.path.normpath(clip.audio) for clip in listed}
    others = [file for file in files if kind_of(file) in _AUDIO + _OTHER_AUDIO and os.path.normpath(file) not in named]
    yield from listed
    yield from (Clip(str(file.relative_to(folder)), file) for file in others)
    if not (listed or others):
        yield from (clip for file in files if kind_of(file) == ".parquet" for clip in parquet_clips(file))


def _files_under(folder: Path) -> list[Path]:
    """Hidden files are left out, such as the ._NAME.wav that macOS puts beside each file."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}.")

    files, visited = [], set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [name for name in folders if name[0] != "." and Path(parent, name).resolve() not in visited]
        files += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(files)


def _listed_by(file: Path) -> Iterator[Clip]:
    if file.name.endswith(".trans.txt"):
        yield from _librispeech_clips(file)
    elif file.name.lower().startswith("metadata.") and kind_of(file) in _TABLES + _MANIFESTS:
        yield from list_clips(str(file))


def _librispeech_clips(file: Path) -> Iterator[Clip]:
    by_stem = {each.stem: each for each in file.parent.iterdir() if kind_of(each) in _AUDIO}
    lines = [(number, line.split(maxsplit=1)) for number, line in enumerate(read_lines(file), start=1) if line.strip()]
    for number, (name, *transcript) in lines:
        if name not in by_stem:
            raise UsageError(f"{file}, line {number}: there is no audio file {name} beside it.")
        yield Clip(name, by_stem[name], "".join(transcript).strip())


def _table_clips(table: Path) -> Iterator[Clip]:
    lines: dict[Path, int] = {}
    for record in read_table(table, ["file_name"], optional=TRANSCRIPT_KEYS):
        name = record.cells["file_name"]
        file = table.parent / name.replace("\\", "/")
        if not file.is_file():
            raise record.error(f"there is no file {name!r}")
        if lines.setdefault(file, record.line) != record.line:
            raise record.error(f"{name} is also on line {lines[file]}")
        # A spreadsheet cannot tell an empty transcript from none.
        transcript = next((record.cells[key] for key in TRANSCRIPT_KEYS if record.cells.get(key)), None)
        with explained(f"{table}, line {record.line}"):
            require_decoded(transcript or "")
        yield Clip(name, file, transcript)
