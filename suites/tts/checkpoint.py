"""Converts a WhisperSpeech `.model` file to our sizes and weights.

WhisperSpeech passes its embeddings through a projection, ties them to its output heads, and scales the logits.
Our models have plain tables and plain heads, so the projections and the scale are multiplied into those.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from speechbench import Arrays, UsageError

from ..decoding.weights import Sources, block_names, check_shapes, joined
from ..tensor_files import load_tensors
from .model import transformer_parts
from .settings import LANGUAGES, S2A, SPEEDS, T2S, UPSAMPLING

_BLOCK: Sources = {
    "attention_norm": ("attn_ln",),
    "qkv": ("attn.query", "attn.key", "attn.value"),
    "out": ("attn.out",),
    "cross_norm": ("cross_attn_ln",),
    "cross_query": ("cross_attn.query",),
    "cross_kv": ("cross_attn.key", "cross_attn.value"),
    "cross_out": ("cross_attn.out",),
    "mlp_norm": ("mlp_ln",),
    "up": ("mlp.0",),
    "down": ("mlp.2",),
}


def read_checkpoint(model: str, file: str) -> tuple[Any, Arrays]:
    """Return the sizes (a `T2S` or an `S2A`) and the weights in `file`. `model` is "t2s" or "s2a"."""
    read = _read_t2s if model == "t2s" else _read_s2a
    saved = load_tensors(Path(file))
    try:
        state = {name: each.float().numpy() for name, each in saved["state_dict"].items() if torch.is_tensor(each)}
        sizes, weights = read(saved["config"], saved["tunables"], state)
        weights = {f"{model}.{name}": np.ascontiguousarray(array, np.float32) for name, array in weights.items()}
        check_shapes(weights, transformer_parts(model, sizes))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise UsageError(f"{file} is not a WhisperSpeech {model.upper()} model that can be run: {cause}.") from None
    return sizes, weights


def _common_sizes(config: Mapping[str, Any], tunables: Mapping[str, Any]) -> dict[str, Any]:
    width, layers = config["n_head"] * config["head_width"], 2 * config["depth"]
    encoder_layers = int(layers * tunables["encoder_depth_ratio"])
    return {
        "width": width,
        "heads": config["n_head"],
        "hidden": width * config["ffn_mult"],
        "encoder_layers": encoder_layers,
        "decoder_layers": layers - encoder_layers,
        "semantic_length": config["stoks_len"],
        "semantic_codes": config["stoks_codes"],
        "attention_gain": tunables["query_mult"] * 8 / math.sqrt(config["head_width"]),
    }


def _read_t2s(config: Mapping[str, Any], tunables: Mapping[str, Any], state: Arrays) -> tuple[T2S, Arrays]:
    sizes = T2S(
        **_common_sizes(config, tunables),
        causal_encoder=tunables.get("causal_encoder", True),
        text_length=config["ttoks_len"],
        text_codes=config["ttoks_codes"],
        start=config["stoks_codes"] + tunables.get("padding_token_offset", -1),
    )
    text = [_embedding(state, "encoder.embedding"), _rows(state["lang_embeddings.weight"], LANGUAGES)]
    semantic = [_embedding(state, "embeddings.embedding"), _rows(state["cps_embeddings.weight"], SPEEDS)]
    return sizes, {
        **_stacks(state, sizes, "encoder.layers", "encoder.ln_post"),
        **_head(state, "embeddings.embedding", "decoder.head", _output_gain(config, tunables)),
        "encoder.embedding.table.weight": np.concatenate(text),
        "encoder.positions.table.weight": state["encoder.positional_embedding"],
        "decoder.embedding.table.weight": np.concatenate(semantic),
        "decoder.positions.table.weight": state["embeddings.positional_embedding"],
    }


def _read_s2a(config: Mapping[str, Any], tunables: Mapping[str, Any], state: Arrays) -> tuple[S2A, Arrays]:
    quantizers, common = config["quantizers"], _common_sizes(config, tunables)
    if not tunables.get("rope") or config["ctx_n"] != UPSAMPLING * config["stoks_len"]:
        raise ValueError("it is an early model, without rotary positions or with 50 semantic tokens per second")
    speaker = state.get("spk_to_hidden.weight", np.eye(common["width"]))
    causal = tunables.get("causal_encoder", False)
    sizes = S2A(**common, causal_encoder=causal, quantizers=quantizers, speaker_width=speaker.shape[1])
    tables = [f"embds.embeddings.{index}" for index in range(quantizers)]
    weights = {
        **_stacks(state, sizes, "encoder", "ln_post"),
        **{f"decoder.head.splitter.{kind}": state[f"head.splitter.0.{kind}"] for kind in ("weight", "bias")},
        "encoder.embedding.weight": _projected(state, state["semantic_embedding.weight"], "emb_to_hidden"),
        "encoder.speaker.weight": speaker,
        "encoder.speaker.bias": state.get("spk_to_hidden.bias", np.zeros(sizes.width)),
        "decoder.embedding.table.weight": np.concatenate([_embedding(state, table) for table in tables]),
    }
    for index, table in enumerate(tables):
        weights |= _head(state, table, f"decoder.head.heads.{index}", _output_gain(config, tunables))
    return sizes, weights


def _stacks(state: Arrays, sizes: T2S | S2A, encoder: str, encoder_norm: str) -> Arrays:
    names = [
        *block_names(_BLOCK, "encoder", encoder, sizes.encoder_layers, crosses=False),
        *block_names(_BLOCK, "decoder", "decoder.layers", sizes.decoder_layers, crosses=True),
    ]
    for kind in ("weight", "bias"):
        names += [(f"encoder.norm.{kind}", [f"{encoder_norm}.{kind}"])]
        names += [(f"decoder.norm.{kind}", [f"decoder.ln_post.{kind}"])]
    return {ours: joined(state, theirs) for ours, theirs in names}


def _output_gain(config: Mapping[str, Any], tunables: Mapping[str, Any]) -> float:
    """Return the scale of the logits. It is `output_mult` for a model with three heads, and less for a wider one."""
    return float(tunables["output_mult"] * 3 / config["n_head"])


def _projected(state: Arrays, table: Any, layer: str) -> Any:
    """Apply the linear layer called `layer` to each row of `table`, if the checkpoint has such a layer."""
    if f"{layer}.weight" not in state:
        return table
    return table @ state[f"{layer}.weight"].T + state[f"{layer}.bias"]


def _embedding(state: Arrays, name: str) -> Any:
    """Return one table with the rows of the codes first and those of the special tokens after them."""
    codes = _projected(state, state[f"{name}.main.weight"], f"{name}.emb_to_hidden")
    return np.concatenate([codes, state.get(f"{name}.special.weight", codes[:0])])


def _head(state: Arrays, name: str, ours: str, gain: float) -> Arrays:
    codes, special = state[f"{name}.main.weight"], state[f"{name}.special.weight"]
    bias = np.zeros(len(codes) + len(special))
    if f"{name}.hidden_to_emb.weight" in state:
        bias[: len(codes)] = codes @ state[f"{name}.hidden_to_emb.bias"]
        codes = codes @ state[f"{name}.hidden_to_emb.weight"]
    return {f"{ours}.weight": gain * np.concatenate([codes, special]), f"{ours}.bias": gain * bias}


def _rows(table: Any, count: int) -> Any:
    """Cut or repeat the table to `count` rows, because WhisperSpeech's releases know different numbers of languages."""
    return np.resize(table, (count, table.shape[1]))
