"""NeMo manifests, lhotse cut sets and recording sets, and metadata.jsonl."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from speechbench import UsageError
from speechbench.io import LONGEST_LINE, decimal, read_lines, read_whole

from .clip import Clip

TRANSCRIPT_KEYS = ("transcription", "text", "sentence", "transcript")


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of JSON lines or of one JSON document, each with its place in the file."""
    is_first, name = True, str(path)
    for number, line in enumerate(read_lines(path), start=1):
        line, place = line.strip().strip("\ufeff\x1a"), f"{name}, line {number}"
        if is_first and (line.startswith("[") or line == "{"):  # This is one JSON document, so it is read whole.
            document = _parse(read_whole(path, LONGEST_LINE), place)
            items = enumerate(document if isinstance(document, list) else [document], start=1)
            yield from (_placed(item, f"{path}, item {index}") for index, item in items)
            return
        if line and not (is_first and line.startswith("#")):  # A first line that starts with # is a title.
            is_first = False
            yield _placed(_parse(line, place), place)


def _parse(text: str, place: str) -> Any:
    try:
        return json.loads(text.encode())
    except UnicodeError:
        raise UsageError(f"{place}: this is not UTF-8 or UTF-16; save the file as one of them.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{place}: this is not JSON: {getattr(error, 'msg', error)}.") from None


def _placed(item: Any, place: str) -> tuple[str, dict[str, Any]]:
    if not isinstance(item, dict):
        raise UsageError(f"{place}: this is not a JSON object.")
    entry = {key.strip().lower(): value for key, value in item.items()}
    if len(entry) < len(item):
        raise UsageError(f"{place}: two of its keys differ only in their letter case.")
    return place, entry


def manifest_clips(path: Path) -> Iterator[Clip]:
    for place, entry in read_objects(path):
        with explained(place):
            is_lhotse = {"recording", "sources", "supervisions", "tracks"} & entry.keys()
            yield _lhotse_clip(entry, path) if is_lhotse else _nemo_clip(entry, path)


@contextlib.contextmanager
def explained(place: str) -> Iterator[None]:
    """Turn whatever goes wrong with an entry into an error that names the entry."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{place}: {error}.") from None
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise UsageError(f"{place}: a field is missing or of another type: {error}.") from None


def _nemo_clip(entry: Mapping[str, Any], manifest: Path) -> Clip:
    name = next((entry[key] for key in ("audio_filepath", "audio_filename", "file_name") if key in entry), None)
    if not isinstance(name, str):
        raise ValueError("it has no audio_filepath (NeMo), recording (lhotse) or file_name")
    transcript = next((str(entry[key]) for key in TRANSCRIPT_KEYS if entry.get(key) is not None), None)
    # Without an offset, a duration only describes the file, and is often rounded.
    if entry.get("offset") is None:
        return Clip(name, find_audio(name, manifest), transcript)
    offset = seconds_in(entry, "offset")
    duration = None if entry.get("duration") is None else seconds_in(entry, "duration")
    return Clip(f"{name} from {offset:g} s", find_audio(name, manifest), transcript, offset, duration)


def _lhotse_clip(entry: Mapping[str, Any], manifest: Path) -> Clip:
    recording = entry.get("recording", entry)
    if "sources" not in recording:
        raise ValueError("this cut is mixed or has no recording; write its audio out with lhotse's save_audios")
    changes = {each["name"] for each in recording.get("transforms") or ()} - {"Resample"}
    channels = entry.get("channel", recording["sources"][0]["channels"])
    channels = channels if isinstance(channels, list) else [channels]
    sources = [each for each in recording["sources"] if set(channels) <= set(each["channels"])]
    if changes or not sources or sources[0]["type"] != "file":
        cause = f"is changed by {', '.join(sorted(changes))}" if changes else "is not in one local file"
        raise ValueError(f"its audio {cause}; write it out with lhotse's save_audios")
    name, file = str(entry["id"]), find_audio(sources[0]["source"], manifest)
    kept = tuple(sources[0]["channels"].index(channel) for channel in channels)
    if recording is entry:
        return Clip(name, file, channels=kept)
    texts = [each.get("text") for each in sorted(entry.get("supervisions", ()), key=lambda each: each["start"])]
    transcript = " ".join(texts) if texts and None not in texts else None
    return Clip(name, file, transcript, seconds_in(entry, "start"), seconds_in(entry, "duration"), kept)


def seconds_in(entry: Mapping[str, Any], key: str) -> float:
    try:
        if 0 <= (seconds := decimal(str(entry[key]))) < math.inf:
            return seconds
    except ValueError:
        pass
    raise ValueError(f"{key} must be a number of seconds, not {entry[key]!r}")


def find_audio(name: str, manifest: Path) -> Path:
    """NeMo's relative paths start at the manifest, and lhotse's at the working folder."""
    for folder in (manifest.parent, Path.cwd()):
        if (file := folder / Path(name).expanduser()).is_file():
            return file
    raise ValueError(f"there is no file {name}")
