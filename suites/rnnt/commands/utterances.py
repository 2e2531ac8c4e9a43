"""Reads the duration and transcript of each utterance in a corpus. Only the headers of audio files are read."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from speechbench import UsageError
from speechbench.io import need, open_text, read_lines, read_table, require_decoded

from ...audio.data_sets import HUB_PREFIX, hub_rows, parquet_rows
from ...audio.manifests import TRANSCRIPT_KEYS, explained, find_audio, read_objects, seconds_in
from ...audio.sources import kind_of

_TEXTS = (*TRANSCRIPT_KEYS, "normalized_text", "wrd", "words")
#: The keys that may hold a duration, each with its unit in seconds.
_DURATIONS = {"duration": 1, "duration_s": 1, "duration_seconds": 1, "seconds": 1, "duration_ms": 1e-3}
_AUDIO = ("audio_filepath", "audio_filename", "file_name", "audio", "wav", "path", "file")
_IDS = ("id", "utt_id", "utterance_id")
_KALDI_DURATIONS = ("utt2dur", "segments", "wav.scp")


class Utterance(NamedTuple):
    name: str
    seconds: float
    text: str
    #: The file and line that it came from, for error messages.
    place: str


def read_utterances(source: str) -> Iterator[Utterance]:
    path = Path(source)
    if source.startswith(HUB_PREFIX):
        if source.count(":") not in (2, 3):
            raise UsageError(f"a data set is given as hf:NAME[:CONFIG]:SPLIT, not {source!r}.")
        return _from_rows(hub_rows(source), source, Path("manifest"))
    if path.is_dir():
        return _from_kaldi(path) if _kaldi_file(path, "text") else _from_folder(path)
    if kind_of(path) == ".parquet":
        return _from_rows(parquet_rows(path, _needed), source, path)
    if kind_of(path) == ".arrow":
        return _from_rows(_arrow_rows(path), source, path)
    if kind_of(path) in (".json", ".jsonl"):
        return (_utterance(_flattened_cut(entry, place), place, path) for place, entry in read_objects(path))
    records = read_table(path, [(*_DURATIONS, *_AUDIO), _TEXTS], optional=_IDS)
    return (_utterance(record.cells, f"{source}, line {record.line}", path) for record in records)


def count_rows(source: str) -> int | None:
    """Estimate the number of utterances for the progress bar. Return None if that is not cheap to do."""
    path = Path(source)
    file = _kaldi_file(path, "text") if path.is_dir() else path
    if file is None or not file.is_file() or kind_of(file) in (".parquet", ".arrow"):
        return None
    with open_text(file) as text:
        return sum(piece.count("\n") for piece in iter(lambda: text.read(2**20), "")) or None


def _utterance(entry: Mapping[str, Any], place: str, manifest: Path) -> Utterance:
    with explained(place):
        text = next((entry[key] for key in _TEXTS if entry.get(key) is not None), None)
        if not isinstance(text, str):
            raise ValueError(f"it has no transcript; expected text under one of these keys: {', '.join(_TEXTS)}")
        require_decoded(text)
        key = next((key for key in _DURATIONS if entry.get(key) not in (None, "")), None)
        seconds = seconds_in(entry, key) * _DURATIONS[key] if key else _seconds_by_header(entry, manifest)
        if seconds <= 0:
            raise ValueError("its duration is 0")
        name = next((entry[key] for key in (*_IDS, *_AUDIO) if isinstance(entry.get(key), (str, int))), None)
    if name in (None, ""):
        name = place.rpartition("/")[2]
    return Utterance(str(name), seconds, text, place)


def _seconds_by_header(entry: Mapping[str, Any], manifest: Path) -> float:
    audio = next((entry[key] for key in _AUDIO if entry.get(key)), None)
    if isinstance(audio, dict) and audio.get("array") is not None and audio.get("sampling_rate"):
        return float(len(audio["array"]) / audio["sampling_rate"])
    if isinstance(audio, dict):
        audio = audio.get("bytes") or audio.get("path")
    if not isinstance(audio, (str, bytes)):
        raise ValueError("it has neither a duration nor audio")
    soundfile = need("soundfile", "shapes")
    try:
        file = io.BytesIO(audio) if isinstance(audio, bytes) else find_audio(audio, manifest)
        whole = soundfile.info(file).duration
    except soundfile.SoundFileError as error:
        raise ValueError(f"it has no duration, and its audio's header cannot be read: {error}".rstrip(".")) from None
    return float(whole) - (seconds_in(entry, "offset") if entry.get("offset") else 0)


def _flattened_cut(entry: Mapping[str, Any], place: str) -> Mapping[str, Any]:
    """Reduce a lhotse cut to one duration and one text. Any other kind of entry is returned unchanged."""
    if not ("supervisions" in entry or "tracks" in entry or str(entry.get("type")).endswith("Cut")):
        return entry
    with explained(place):
        tracks = [(each.get("offset", 0), _flattened_cut(each["cut"], place)) for each in entry.get("tracks", ())]
        spoken = [(each["start"], each.get("text")) for each in entry.get("supervisions", ())]
        spoken += [(start, cut["text"]) for start, cut in tracks]
        texts = [text for _, text in sorted(spoken, key=lambda pair: pair[0])]
        if None in texts:
            raise ValueError("one of its supervisions has no text")
        duration = max((at + seconds_in(cut, "duration") for at, cut in tracks), default=entry.get("duration"))
        return {"id": entry.get("id"), "duration": duration, "text": " ".join(filter(None, texts))}


def _needed(columns: list[str]) -> list[str]:
    """Choose the columns to read. If there is a duration, the large `audio` column can stay on the disk."""
    wanted = {*_TEXTS, *_DURATIONS, *_IDS, *_AUDIO}
    if any(name.lower() in _DURATIONS for name in columns):
        wanted.remove("audio")
    return [name for name in columns if name.lower() in wanted]


def _from_rows(rows: Iterable[Mapping[str, Any]], origin: str, file: Path) -> Iterator[Utterance]:
    for number, row in enumerate(rows, start=1):
        yield _utterance({key.lower(): value for key, value in row.items()}, f"{origin}, row {number}", file)


def _arrow_rows(file: Path) -> Iterator[dict[str, Any]]:
    arrow = need("pyarrow", "shapes")
    try:
        with arrow.OSFile(str(file)) as opened:
            for batch in arrow.ipc.open_stream(opened):
                yield from batch.select(_needed(batch.schema.names)).to_pylist()
    except (OSError, arrow.ArrowException) as error:
        raise UsageError(f"cannot read {file} as an Arrow stream: {error}") from None


def _from_folder(folder: Path) -> Iterator[Utterance]:
    """Read a folder that `Dataset.save_to_disk` wrote, or one of Parquet shards, or of audio with a metadata file."""
    if (folder / "dataset_dict.json").exists():
        splits = sorted(each.name for each in folder.iterdir() if each.is_dir())
        raise UsageError(f"{folder} holds several splits. Name the folder of one: {', '.join(splits)}.")
    if (state := folder / "state.json").exists():  # The folder may also hold files that `map` has cached.
        with explained(str(state)):
            files = [folder / each["filename"] for each in json.loads(state.read_bytes())["_data_files"]]
    else:
        files = sorted(folder.glob("*.parquet")) or sorted(folder.glob("metadata.*"))[:1]
    if not files:
        raise UsageError(f"{folder} has no Kaldi `text`, saved data set, Parquet files or metadata file.")
    return (utterance for file in files for utterance in read_utterances(str(file)))


def _kaldi_file(folder: Path, name: str) -> Path | None:
    return next((file for file in (folder / name, folder / f"{name}.gz") if file.is_file()), None)


def _kaldi_lines(file: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each line's place for error messages, its first word, and the rest of it."""
    name = str(file)
    for number, line in enumerate(read_lines(file), start=1):
        if words := line.strip("\ufeff\x1a").split(maxsplit=1):
            yield f"{name}, line {number}", words[0], words[1].strip() if len(words) > 1 else ""


def _from_kaldi(folder: Path) -> Iterator[Utterance]:
    lengths = next(filter(None, (_kaldi_file(folder, name) for name in _KALDI_DURATIONS)), None)
    if lengths is None:
        raise UsageError(f"{folder} has a `text` file, but no durations in any of {', '.join(_KALDI_DURATIONS)}.")
    seconds: dict[str, float] = {}
    for place, name, rest in _kaldi_lines(lengths):
        with explained(place):
            if name in seconds:
                raise ValueError(f"{name} is listed twice")
            seconds[name] = _kaldi_seconds(rest, lengths)
    for place, name, text in _kaldi_lines(_kaldi_file(folder, "text") or folder):
        if name not in seconds:
            raise UsageError(f"{place}: {name} is listed twice, or is not in {lengths.name}.")
        yield _utterance({"id": name, "duration": seconds.pop(name), "text": text}, place, lengths)
    if seconds:
        first = next(iter(seconds))
        raise UsageError(f"{lengths}: {first} has no line in `text`. Utterances without one: {len(seconds):,}.")


def _kaldi_seconds(rest: str, file: Path) -> float:
    if file.name.startswith("wav.scp"):
        if rest.endswith("|"):
            raise ValueError(
                "this is a command, and speechbench runs none; make utt2dur with utils/data/get_utt2dur.sh"
            )
        return _seconds_by_header({"wav": rest}, file)
    if file.name.startswith("utt2dur"):
        length = seconds_in({"duration": rest}, "duration")
    else:
        span = dict(zip(("recording", "start", "end"), rest.split()))
        length = seconds_in(span, "end") - seconds_in(span, "start")
    if length <= 0:
        raise ValueError("its duration is not above 0")
    return length
