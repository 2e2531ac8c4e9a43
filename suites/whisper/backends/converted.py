"""A model in CTranslate2's format, converted once and kept in the cache."""

from __future__ import annotations

import json
import tempfile
import zlib
from pathlib import Path

import ctranslate2
import torch

from speechbench import Setup
from speechbench.io import cached_folder

from ..models import SPECIAL_TOKENS
from ..settings import Config, Options


def converted_model(setup: Setup) -> Path:
    weights = [zlib.crc32(array.data) for _, array in sorted(setup.weights.items())]
    identity = (ctranslate2.__version__, Config.of(setup.case), Options.of(setup.case).suppress_first, weights)
    return cached_folder("ctranslate2", identity, lambda folder: _convert(setup, folder))


def _convert(setup: Setup, made: Path) -> None:
    with tempfile.TemporaryDirectory(dir=made.parent) as scratch:
        source = setup.case.data["_folder"] or _write_seeded_model(setup, Path(scratch))
        converter = ctranslate2.converters.TransformersConverter(str(source), copy_files=["tokenizer.json"])
        converter.convert(str(made), force=True)  # Without `force`, it refuses a folder that exists.
    (made / "preprocessor_config.json").write_text(json.dumps({"feature_size": Config.of(setup.case).mels}))
    settings = json.loads((made / "config.json").read_bytes())
    settings["suppress_ids_begin"] = Options.of(setup.case).suppress_first
    (made / "config.json").write_text(json.dumps(settings))


def _write_seeded_model(setup: Setup, folder: Path) -> Path:
    """The converter reads a folder, with a tokenizer that names the special tokens."""
    import tokenizers
    import transformers

    from .hub_model import load_model

    load_model(setup, torch.float32).save_pretrained(folder)
    names = [*map(str, range(Options.of(setup.case).end)), *(f"<|{name}|>" for name in SPECIAL_TOKENS)]
    words = tokenizers.models.WordLevel({name: index for index, name in enumerate(names)}, "<|endoftext|>")
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words)).save_pretrained(folder)
    return folder
