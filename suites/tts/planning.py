"""Works out the models' sizes from a case's parameters, and the token rates from a backend's stage times."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from speechbench import Account, Case, Suite, UsageError

from .settings import MODELS, S2A, SEMANTIC_RATE, T2S, Config

# Each size's width, heads, feed-forward width, encoder layers and decoder layers.
_SIZES = {
    "micro": (64, 2, 256, 1, 2),
    "tiny": (384, 6, 1536, 2, 6),
    "base": (512, 8, 2048, 3, 9),
    "small": (768, 12, 3072, 6, 18),
}


class TtsSuite(Suite):
    def resolve(self, params: Mapping[str, Any]) -> dict[str, Any]:
        sizes, tokens = _SIZES[params["size"]], round(params["seconds"] * SEMANTIC_RATE)
        config = Config(T2S(*sizes, causal_encoder=True), S2A(*sizes), tokens)
        if params["size"] == "micro":
            config = replace(config, vocoder_width=48, vocoder_blocks=2)
        for model in MODELS:
            if params[model]:
                from .checkpoint import read_checkpoint  # It imports torch, which planning otherwise does without.

                config = replace(config, **{model: read_checkpoint(model, params[model])[0]})
        if config.t2s.semantic_codes != config.s2a.semantic_codes:
            codes = f"{config.t2s.semantic_codes} semantic codes, and s2a takes {config.s2a.semantic_codes}"
            raise UsageError(f"the two models do not fit together: t2s gives {codes}.")
        most_tokens = min(config.t2s.semantic_length, config.s2a.semantic_length)
        if tokens > most_tokens:
            limit = f"these models generate at most {most_tokens / SEMANTIC_RATE:g} s"
            raise UsageError(f"seconds={params['seconds']} is out of range: {limit}.")
        return {"config": asdict(config)}

    def account(self, case: Case, record: Any, stages: Mapping[str, float]) -> Account:
        config, items = Config.of(case), case.params["batch_size"]
        tokens_per_item = {"t2s": config.tokens, "s2a": config.frames * config.s2a.quantizers}
        rates = {}
        for model, tokens in tokens_per_item.items():
            if stages.get(model):
                rates[f"{model}_tokens_per_second"] = items * tokens / stages[model]
        return Account(metrics={**rates, **record})
