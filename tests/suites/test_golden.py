"""The golden values that ship, against oracles that share no arithmetic with the references that made them."""

import math

import numpy as np
import pytest
import torch

from speechbench.plan.conformance import conformance_cases
from speechbench.plan.discovery import load_suite
from speechbench.results.golden import departures, load_golden
from speechbench.worker.loading import load_workload
from speechbench.worker.reference import fingerprints
from support.oracles import loss_by_enumeration
from support.workloads import backend_for


def fingerprint(array):
    return fingerprints({"": array})[""]


class Golden:
    def __init__(self, suite_name, case):
        suite = load_suite(suite_name)
        self.workload = load_workload(suite.workload, conformance_cases(suite, [case])[0].to_case())
        self.inputs, self.data = self.workload.inputs(0, 0), self.workload.case.data
        self.values = load_golden(suite.golden_file).cases[case]

    def departures(self, **outputs):
        found = {name: fingerprint(torch.as_tensor(value).detach().numpy()) for name, value in outputs.items()}
        return departures(found, {name: self.values[name] for name in outputs})


def test_one_entry_that_is_off_by_a_thousandth_departs():
    values = np.random.RandomState(0).normal(size=1000)
    golden = {"x": fingerprint(values)}
    assert departures({"x": fingerprint(values * (1 + 1e-12))}, golden) == []
    values[500] += 1e-3
    assert departures({"x": fingerprint(values)}, golden) == departures({}, golden) == ["x"]


def test_rnnt_has_the_closed_form():
    golden = Golden("rnnt", "constant-logits")
    losses = [(t + u) * math.log(5) - math.log(math.comb(t + u - 1, u)) for t, u in golden.data["batches"][0]]
    assert golden.departures(loss=np.array(losses)) == []


@pytest.mark.parametrize("case", ["tiny", "one-frame", "saturated-logits"])
def test_rnnt_is_the_sum_over_all_alignments(case):
    golden = Golden("rnnt", case)
    arrays = {**golden.inputs, **golden.workload.weights()}
    leaves = {
        name: torch.tensor(arrays[name]).double().requires_grad_() for name in ("encoder", "decoder", "weight", "bias")
    }
    logits = (
        torch.tanh(leaves["encoder"][:, :, None] + leaves["decoder"][:, None]) @ leaves["weight"].T + leaves["bias"]
    )
    shapes = enumerate(golden.data["batches"][0])
    losses = torch.stack([loss_by_enumeration(logits[i], arrays["targets"][i], *shape, 0) for i, shape in shapes])
    losses.sum().backward()
    assert golden.departures(loss=losses, **{f"{name}_grad": leaf.grad for name, leaf in leaves.items()}) == []


@pytest.mark.parametrize("case", ["tiny", "whisper", "given-window", "odd-size", "shorter-than-the-window"])
def test_stft_is_the_direct_dft(case):
    golden = Golden("stft", case)
    window, hop = golden.workload.weights()["window"].astype(float), golden.data["hop_length"]
    size = len(window)
    padded = np.pad(golden.inputs["wave"].astype(float), ((0, 0), (size // 2, size // 2)), mode="reflect")
    frames = np.stack([padded[:, start : start + size] for start in range(0, padded.shape[1] - size + 1, hop)], axis=2)
    spectrum = np.exp(-2j * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(size)) / size) * window @ frames
    assert golden.departures(spectrum=np.stack([spectrum.real, spectrum.imag], axis=-1)) == []


def test_the_stfts_round_trip_gives_the_signal_back():
    golden = Golden("stft", "round-trip-vocoder")
    assert golden.departures(wave=golden.inputs["wave"].astype(float)) == []


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_bandsplit_is_the_librarys():
    from speechbench_suites.bandsplit.step import config_of
    from support.library_roformer import library_model

    golden = Golden("bandsplit", "training")
    model = library_model(config_of(golden.workload.case), golden.workload.weights())
    wave, target = (torch.from_numpy(golden.inputs[name]) for name in ("wave", "target"))
    # It makes its windows in float32, and so cannot run in float64.
    for name, value in (("source", model(wave)), ("loss", model(wave, target=target))):
        expected = golden.values[name]
        assert fingerprint(value.detach().numpy()) == pytest.approx(expected, abs=1e-5 * expected[0])


@pytest.mark.parametrize("case", ["one-window", "batched-beams", "ending-at-different-steps"])
def test_whisper_is_transformers(case):
    from speechbench_suites.whisper.reference import forced_tokens
    from speechbench_suites.whisper.step import padded, split_windows

    golden = Golden("whisper", case)
    backend = backend_for(golden.workload, "transformers")
    model, waves = backend._model.double(), padded(split_windows(golden.inputs)[:2], backend.config)
    features = torch.tensor(backend._extractor._np_extract_fbank_features(waves.astype(float), "cpu")).double()
    outputs = model(features, decoder_input_ids=torch.tensor(forced_tokens(backend.options, len(waves))))
    tokens = backend.read(backend.step(backend.prepare(golden.inputs)))["tokens"]
    encoder = outputs.encoder_last_hidden_state
    assert golden.departures(features=features, encoder=encoder, logits=outputs.logits[:, 3:], tokens=tokens) == []


@pytest.mark.peer
def test_tts_is_the_whisperspeech_packages():
    from speechbench_suites.tts.inputs import given_tokens
    from speechbench_suites.tts.settings import Config
    from support.library_whisperspeech import with_our_weights

    golden = Golden("tts", "one-item")
    t2s, s2a = with_our_weights(golden.workload)
    batch = {name: torch.from_numpy(array) for name, array in golden.inputs.items()}
    tokens, speeds = batch["t2s_forced"].unbind(-1)
    with torch.no_grad():
        memory, positions, _ = t2s.run_encoder(batch["text"][..., 0], torch.tensor([0]), torch.tensor([15]))
        given = {"xenc": memory, "xenc_positions": positions, "cps_emb": t2s.cps_embeddings(speeds), "loss": None}
        t2s_logits, _ = t2s(None, None, None, None, tokens, in_stoks_positions=torch.arange(5), **given)
        semantic = torch.nn.functional.pad(
            torch.tensor(given_tokens(Config.of(golden.workload.case))["t2s_tokens"][:1]), (1, 744), value=512
        )
        s2a_logits = s2a(semantic, batch["s2a_forced"].transpose(1, 2), batch["speaker"], noloss=True).transpose(1, 2)
    # Its norms compute in float32, and so it cannot run in float64.
    for name, value in (("t2s_encoder", memory), ("t2s_logits", t2s_logits), ("s2a_logits", s2a_logits)):
        expected = golden.values[name]
        assert fingerprint(value.numpy()) == pytest.approx(expected, abs=2e-5 * expected[0]), name
