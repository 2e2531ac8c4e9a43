"""The `BS-RoFormer` library with our weights: the oracle of the tests, and a backend to time ours against."""

import re

import torch
from bs_roformer import BSRoformer

from speechbench_suites.bandsplit.step import NetworkStep

LAYER_NAMES = {
    "norm.weight": "0.norm.gamma",
    "qkv.weight": "0.to_qkv.weight",
    "gates.": "0.to_gates.",
    "out.": "0.to_out.0.",
    "feed_forward.0.weight": "1.net.0.gamma",
    "feed_forward.1.": "1.net.1.",
    "feed_forward.3.": "1.net.4.",
}


def library_name(name):
    if match := re.fullmatch(r"transformer\.(\d+)\.over_(time|bands)\.(.+)", name):
        block, axis, rest = match.groups()
        ours = next(ours for ours in LAYER_NAMES if rest.startswith(ours))
        return f"layers.{block}.{int(axis == 'bands')}.layers.0.{rest.replace(ours, LAYER_NAMES[ours], 1)}"
    if name.startswith("transformer"):
        return "final_norm.gamma"
    if name.startswith("band_split"):
        return re.sub(r"\.0\.weight$", ".0.gamma", name.replace("band_split", "band_split.to_features"))
    return re.sub(r"mask_estimator\.(\d+)", r"mask_estimators.0.to_freqs.\1.0", name)


def library_model(config, weights):
    model = BSRoformer(
        config.dim,
        depth=config.depth,
        stereo=config.channels == 2,
        time_transformer_depth=1,
        freq_transformer_depth=1,
        heads=config.heads,
        dim_head=config.head_dim,
        stft_hop_length=config.hop_length,
        mask_estimator_depth=config.mask_depth,
    )
    state = {library_name(name): torch.from_numpy(array) for name, array in weights.items()}
    missing, unexpected = model.load_state_dict(state, strict=False)
    assert not unexpected
    assert all(name.endswith("rotary_embed.freqs") for name in missing)
    return model


class Library(NetworkStep):
    def __init__(self, setup):
        super().__init__(setup)
        self.model = library_model(self.config, setup.weights).to(setup.device.torch_device)
        self.model.train(self.network.training)
        theirs = dict(self.model.named_parameters())
        self.parameters = {name: theirs[library_name(name)] for name in self.parameters}
        del self.network

    def step(self, batch):
        if "target" not in batch:
            with torch.no_grad():
                return {"source": self.model(batch["wave"])}
        loss = self.model(batch["wave"], target=batch["target"])
        loss.backward()
        return {"loss": loss.detach(), "wave": batch["wave"]}

    def read(self, outputs):
        if "wave" in outputs:  # In training the library returns only the loss, so the source takes a call of its own.
            outputs = {"loss": outputs["loss"], **self.step({"wave": outputs["wave"]})}
        return super().read(outputs)


BACKEND = Library
