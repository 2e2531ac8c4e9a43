"""A model in CTranslate2's format, converted once and kept in the cache."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shutil
import tempfile
import zlib
from pathlib import Path

import ctranslate2
import torch

from speechbench import Setup
from speechbench.io.files import cache_folder

from ..models import SPECIAL_TOKENS
from ..settings import Config, Options

_CHECKSUMS = "checksums.json"


def converted_model(setup: Setup) -> Path:
    weights = [zlib.crc32(array.data) for _, array in sorted(setup.weights.items())]
    identity = (ctranslate2.__version__, Config.of(setup.case), Options.of(setup.case).suppress_first, weights)
    folder = cache_folder("ctranslate2") / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
    if not _is_whole(folder):
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = _convert(setup, Path(scratch))
            if not _is_whole(folder):  # Another run may have been quicker.
                shutil.rmtree(folder, ignore_errors=True)
                with contextlib.suppress(OSError):
                    made.rename(folder)
    return folder


def _convert(setup: Setup, scratch: Path) -> Path:
    source, made = Path(setup.case.data["_folder"] or _write_seeded_model(setup, scratch / "source")), scratch / "made"
    ctranslate2.converters.TransformersConverter(str(source), copy_files=["tokenizer.json"]).convert(str(made))
    (made / "preprocessor_config.json").write_text(json.dumps({"feature_size": Config.of(setup.case).mels}))
    settings = json.loads((made / "config.json").read_bytes())
    settings["suppress_ids_begin"] = Options.of(setup.case).suppress_first
    (made / "config.json").write_text(json.dumps(settings))
    (made / _CHECKSUMS).write_text(json.dumps(_checksums(made)))
    return made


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


def _checksums(folder: Path) -> dict[str, int]:
    return {file.name: zlib.crc32(file.read_bytes()) for file in folder.iterdir() if file.name != _CHECKSUMS}


def _is_whole(folder: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        return bool(json.loads((folder / _CHECKSUMS).read_bytes()) == _checksums(folder))
    return False
