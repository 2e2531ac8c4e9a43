"""Works out a case's model, decoding options and windows of audio from its parameters."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from speechbench import Account, Case, Suite, UsageError

from ..audio.corpus import load_corpus
from ..audio.store import SAMPLE_RATE, load_samples
from .checkpoint import check_weight_files, weight_files
from .models import find_model
from .scoring import account
from .settings import Options
from .windows import cut

_SAMPLES = {"samples": ".", "samples-short": "short"}
_TOKENS_OF_A_RANDOM_MODEL = 32


class WhisperSuite(Suite):
    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        source = params["audio"]
        if source in _SAMPLES:
            source = str(files("speechbench_data") / "whisper" / _SAMPLES[source])
        # The audio is read first, so that a bad file is reported before a model is downloaded.
        corpus = load_corpus(source, params["clips"])
        model = find_model(params["model"], params["language"])
        if model.folder:
            check_weight_files(model.folder)
        # This is Whisper's own limit. It keeps the other half of its context for earlier text.
        most, forced = model.config.length // 2, params["tokens"]
        if forced is None:
            forced = 0 if model.folder else _TOKENS_OF_A_RANDOM_MODEL
        if forced > most:
            raise UsageError(f"tokens={forced} is out of range: this model generates at most {most}.")
        suppress = sorted({*model.suppress, *([model.end] if forced else [])})
        options = Options(model.prompt, model.end, suppress, model.suppress_first, forced or most, params["beam_size"])

        sha, windows = hashlib.sha256(), []
        for index, clip in enumerate(corpus):
            samples = load_samples(clip.file)
            sha.update(samples.tobytes())
            windows += [(index, *span) for span in cut(samples, model.config.window_samples)]
        # The longest windows come first, so that the transcripts of a batch end at about the same step.
        windows.sort(key=lambda window: window[1] - window[2])
        return {
            "config": asdict(model.config),
            "options": asdict(options),
            "weight_bytes": model.folder and sum(file.stat().st_size for file in weight_files(model.folder)),
            "audio_sha256": sha.hexdigest(),
            "audio_seconds": sum(end - start for _, start, end in windows) / SAMPLE_RATE,
            "is_synthetic": params["audio"] in _SAMPLES,
            "_folder": model.folder and str(model.folder),
            "_clips": [clip._asdict() for clip in corpus],
            "_windows": windows,
        }

    def account(self, case: Case, record: Any, stages: Mapping[str, float]) -> Account:
        return account(case, record)
