"""The reference against a direct DFT and other oracles, and each backend against the reference."""

import importlib

import numpy as np
import pytest
import torch

from speechbench import Device, Setup, UsageError
from speechbench.worker.loading import build_backend
from speechbench_suites.spectral_loss import hann
from speechbench_suites.stft import reference
from speechbench_suites.stft.backends import eager
from speechbench_suites.stft.mel import mel_filters
from speechbench_suites.stft.workload import StftWorkload
from support.planning import plan_for

CPU = torch.device("cpu")
OPS = ["stft", "istft", "roundtrip", "logmel", "mrloss"]


def workload_for(*settings):
    return StftWorkload(plan_for("stft", preset="smoke", settings=settings).cases[0].to_case())


@pytest.mark.parametrize(("n_fft", "hop"), [(16, 4), (15, 7), (20, 8)])
def test_the_reference_is_the_direct_dft_and_its_least_squares_inverse(n_fft, hop):
    length, window, generator = 53, hann(n_fft), np.random.RandomState(0)
    padded = np.pad(np.eye(length), ((n_fft // 2, n_fft // 2), (0, 0)), mode="reflect")
    dft = np.exp(-2j * np.pi * np.outer(np.arange(n_fft), np.arange(n_fft)) / n_fft) * window
    starts = range(0, len(padded) - n_fft + 1, hop)
    wave = generator.standard_normal(length)
    direct = np.stack([dft[: n_fft // 2 + 1] @ padded[start : start + n_fft] @ wave for start in starts], axis=1)
    spectrum = reference.stft(torch.tensor(wave)[None], n_fft, hop, torch.tensor(window))
    np.testing.assert_allclose(spectrum[0], direct, atol=1e-11)
    np.testing.assert_allclose(reference.istft(spectrum, n_fft, hop, torch.tensor(window), length)[0], wave, atol=1e-11)

    masked = direct * generator.uniform(0, 1, direct.shape)
    both_halves = np.concatenate([masked, masked[1 : (n_fft + 1) // 2][::-1].conj()])
    analysis = np.concatenate([dft @ np.eye(len(padded))[start : start + n_fft] for start in starts])
    nearest = np.linalg.lstsq(analysis, both_halves.T.reshape(-1), rcond=None)[0].real[n_fft // 2 :][:length]
    inverse = reference.istft(torch.tensor(masked)[None], n_fft, hop, torch.tensor(window), length)
    np.testing.assert_allclose(inverse[0], nearest, atol=1e-9)


@pytest.mark.parametrize("mels", [80, 128])
def test_log_mel_is_what_librosas_filters_give_in_whispers_recipe(mels):
    import librosa.filters

    filters = librosa.filters.mel(sr=16000, n_fft=400, n_mels=mels, dtype=np.float64)
    np.testing.assert_allclose(mel_filters(16000, 400, mels), filters, atol=1e-12)
    workload = workload_for("op=logmel", f"mels={mels}")
    wave = workload.inputs(0, 0)["wave"]
    wave[0, 4000:] = 0
    spectrum = torch.stft(torch.tensor(wave).double(), 400, 160, window=torch.tensor(hann(400)), return_complex=True)
    levels = np.log10(np.maximum(filters @ np.abs(spectrum.numpy()[..., :-1]) ** 2, 1e-10))
    expected = [(np.maximum(item, item.max() - 8) + 4) / 4 for item in levels]
    np.testing.assert_allclose(workload.reference({"wave": wave}, torch.float64, CPU)["logmel"], expected, atol=1e-4)


def errors_of(backend_name, workload, tmp_path, dtype="fp32"):
    module = importlib.import_module(f"speechbench_suites.stft.backends.{backend_name}")
    backend, _ = build_backend(
        module, workload, Setup(workload.case, workload.weights(), Device("cpu"), dtype, 1, {}, tmp_path)
    )
    inputs = workload.inputs(0, 0)
    answer = backend.read(backend.step(backend.prepare(backend.place(inputs))))
    return workload.checker().errors(backend, answer, workload.reference(inputs, torch.float64, CPU))


@pytest.mark.filterwarnings("ignore:NOLA condition")
@pytest.mark.parametrize("backend", ["eager", "torchaudio", "conv", "scipy", "jax"])
@pytest.mark.parametrize(
    "settings",
    [
        *([f"op={op}", f"backward={backward}", "seconds=0.203"] for op in OPS for backward in ("false", "true")),
        ["op=roundtrip", "n_fft=257", "hop_length=100", "seconds=0.2"],
        ["op=istft", "n_fft=257", "hop_length=64", "seconds=0.2", "backward=true"],
    ],
    ids=" ".join,
)
def test_each_backend_matches_the_reference_or_declines(backend, settings, tmp_path):
    workload = workload_for(*settings)
    if backend == "scipy" and "backward=true" in settings:
        with pytest.raises(NotImplementedError, match="no backward"):
            errors_of(backend, workload, tmp_path)
        return
    errors = errors_of(backend, workload, tmp_path)
    assert ("input_grad" in errors) == ("backward=true" in settings)
    assert all(error <= workload.checker().tolerance(name) for name, error in errors.items()), errors


@pytest.mark.parametrize("leave", [torch.Tensor.detach, lambda wave: torch.from_numpy(wave.numpy())])
@pytest.mark.parametrize("op", ["stft", "mrloss"])
def test_a_forward_only_backend_declines_backward(op, leave, tmp_path, monkeypatch):
    monkeypatch.setattr(eager, "stft", lambda wave, *rest: reference.stft(leave(wave), *rest))
    with pytest.raises(NotImplementedError, match="no gradient"):
        errors_of("eager", workload_for(f"op={op}", "backward=true"), tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [(["seconds=0.01"], "too few"), (["op=mrloss", "seconds=0.1"], "too few"), (["hop_length=400"], "overlap")],
)
def test_sizes_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        workload_for(*settings)


def test_a_flag_that_replaces_a_named_cases_value_shows_in_its_name():
    plan = plan_for("stft", settings=["op=stft"])
    assert [case.name for case in plan.cases] == ["whisper op=stft", "separation op=stft", "vocoder-training op=stft"]
    assert plan_for("stft").swept == []
    assert plan_for("stft", preset="sweep").swept == ["n_fft"]
