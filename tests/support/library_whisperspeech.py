"""The whisperspeech package: its models with random weights, and its `generate` as a long-form tts backend."""

import torch
from whisperspeech import inference
from whisperspeech.s2a_delar_mup_wds_mlang import SADelARTransformer
from whisperspeech.s2a_delar_mup_wds_mlang import Tunables as S2aTunables
from whisperspeech.t2s_up_wds_mlang_enclm import TSARTransformer
from whisperspeech.t2s_up_wds_mlang_enclm import Tunables as T2sTunables

from speechbench import Backend, Unsupported, stage
from speechbench_suites.decoding.weights import as_tensors, build
from speechbench_suites.tts.model import parts
from speechbench_suites.tts.settings import SPEEDS, Config

TEMPERATURE = 0.7


def save_random_models(folder, depth=4, n_head=6, **widths):
    """The defaults are the published tiny size. Returns the checkpoints' paths."""
    torch.manual_seed(0)
    common = {"depth": depth, "n_head": n_head, "stoks_len": 750, "stoks_codes": 513, "stoks_width": 64}
    models = {
        "t2s": TSARTransformer(ttoks_len=550, **common),
        "s2a": SADelARTransformer(quantizers=4, spk_width=192, **common, **widths),
    }
    for name, model in models.items():
        # As the package starts them, queries are zero and attention would go untested.
        for key, parameter in model.named_parameters():
            if parameter.ndim == 2:
                parameter.data.normal_(std=parameter.shape[1] ** -0.5 * (2 if "query" in key else 1))
            else:
                parameter.data += 0.1 * torch.randn_like(parameter)
        model.save_model(folder / f"{name}.model")
    return {name: folder / f"{name}.model" for name in models}


def load_models(files, device="cpu"):
    classes = {"t2s": TSARTransformer, "s2a": SADelARTransformer}
    return [model.load_model(local_filename=files[name], device=device) for name, model in classes.items()]


def with_our_weights(workload):
    """Its two models with the seeded weights. Only in the form for inference are its embeddings free of its heads."""
    config, ours = Config.of(workload.case), as_tensors(workload.weights(), torch.float32, "cpu")
    layers, heads = 2 * config.t2s.decoder_layers, config.t2s.heads
    sizes = {
        "depth": layers // 2,
        "n_head": heads,
        "head_width": config.t2s.width // heads,
        "stoks_len": 750,
        "stoks_codes": 513,
    }
    tunables = {"encoder_depth_ratio": config.t2s.encoder_layers / layers, "output_mult": heads / 3}
    t2s = TSARTransformer(ttoks_len=550, **sizes, tunables=T2sTunables(**tunables)).eval()
    s2a = SADelARTransformer(quantizers=4, spk_width=192, **sizes, tunables=S2aTunables(**tunables)).eval()
    # It builds an even number of layers in all.
    del t2s.decoder.layers[config.t2s.decoder_layers :], s2a.decoder.layers[config.s2a.decoder_layers :]

    def put(layer, name):
        layer.load_state_dict({key: ours[f"{name}.{key}"] for key in layer.state_dict()})

    stacks = {"t2s.encoder": t2s.encoder.layers, "t2s.decoder": t2s.decoder.layers}
    for stack, blocks in {**stacks, "s2a.encoder": s2a.encoder, "s2a.decoder": s2a.decoder.layers}.items():
        for index, block in enumerate(blocks):
            block.attn.convert_for_eval()
            names = {"attn_ln": "attention_norm", "attn.qkv": "qkv", "attn.out": "out"}
            names |= {"mlp_ln": "mlp_norm", "mlp.0": "up", "mlp.2": "down"}
            if block.cross_attn:
                block.cross_attn.convert_for_eval()
                names |= {"cross_attn_ln": "cross_norm", "cross_attn.q": "cross_query"}
                names |= {"cross_attn.kv": "cross_kv", "cross_attn.out": "cross_out"}
            for theirs, own in names.items():
                put(block.get_submodule(theirs), f"{stack}.blocks.{index}.{own}")
    for layer, name in (
        *((t2s.encoder.ln_post, "t2s.encoder.norm"), (t2s.decoder.ln_post, "t2s.decoder.norm")),
        *((s2a.ln_post, "s2a.encoder.norm"), (s2a.decoder.ln_post, "s2a.decoder.norm")),
        *((s2a.semantic_embedding, "s2a.encoder.embedding"), (s2a.spk_to_hidden, "s2a.encoder.speaker")),
        (s2a.head.splitter[0], "s2a.decoder.head.splitter"),
    ):
        put(layer, name)
    text, t2s.lang_embeddings.weight.data = ours["t2s.encoder.embedding.table.weight"].split([256, 100])
    semantic, t2s.cps_embeddings.weight.data = ours["t2s.decoder.embedding.table.weight"].split([514, SPEEDS])
    t2s.encoder.embedding.main.weight.data = text
    t2s.encoder.positional_embedding = ours["t2s.encoder.positions.table.weight"]
    t2s.embeddings.positional_embedding = ours["t2s.decoder.positions.table.weight"]
    acoustic = zip(s2a.embds.embeddings, ours["s2a.decoder.embedding.table.weight"].chunk(4))
    tables = [(*pair, f"s2a.decoder.head.heads.{index}") for index, pair in enumerate(acoustic)]
    for embedding, table, head in [(t2s.embeddings.embedding, semantic, "t2s.decoder.head"), *tables]:
        embedding.merged_in = torch.nn.Embedding.from_pretrained(table)
        embedding.merged_out, embedding.bias_out = ours[f"{head}.weight"], ours[f"{head}.bias"]
    return t2s, s2a


class BACKEND(Backend):
    """Only its random numbers are replaced, by the workload's, so that its answer can be checked."""

    def __init__(self, setup):
        super().__init__(setup)
        if setup.case.params["batch_size"] > 1:
            raise Unsupported("its generate takes one text")
        self.config, device = Config.of(setup.case), setup.device.torch_device
        self.t2s, self.s2a = load_models(setup.case.params, device)
        for model in (self.t2s, self.s2a):
            model.optimize(dtype=setup.torch_dtype, torch_compile=False)
        self.t2s.ensure_tokenizer()
        self.t2s.tokenizer.encode = list
        tensors = as_tensors(setup.weights, setup.torch_dtype, device)
        self.vocoder = build(parts(self.config)["vocoder"], tensors, "vocoder")
        inference.multinomial_sample_one_no_sync = self.draw

    def draw(self, probabilities):
        noise = self.noise[next(self.draws)]
        self.drawn.append((probabilities[..., : noise.shape[-1]] * (noise / TEMPERATURE).exp()).argmax(-1, True))
        return self.drawn[-1]

    def use(self, batch, model):
        self.noise, self.draws, self.drawn = batch[f"{model}_noise"], iter(batch[f"{model}_draws"].unbind(1)), []

    @torch.no_grad()
    def step(self, batch):
        settings = {"T": TEMPERATURE, "show_progress_bar": False}
        with stage("t2s"):
            self.use(batch, "t2s")
            text = bytes(batch["text"][0, :, 0].tolist()).strip(b"\0")
            speed = (int(batch["speed"]) + 0.5) * 20 / SPEEDS
            semantic = self.t2s.generate(text, cps=speed, N=self.config.tokens + 1, **settings)
        with stage("s2a"):
            self.use(batch, "s2a")
            codes = self.s2a.generate(semantic[0], batch["speaker"], N=self.config.steps + 1, **settings)
        with stage("vocoder"):
            return {"t2s_tokens": semantic, "wave": self.vocoder(codes.transpose(1, 2))}

    def read(self, outputs):
        delayed = torch.stack(self.drawn, dim=1)[..., 0]
        for step in range(delayed.shape[2]):
            delayed[:, step, step + 1 :] = 1025
        return super().read({**outputs, "s2a_tokens": delayed})
