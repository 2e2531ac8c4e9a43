import sys
from pathlib import Path

import pytest

from support.command import flags, planted, speechbench

SMOKE = ["run", "stft", "--preset", "smoke", "--device", "cpu", "--rounds", 1]
WRONG = ["symmetric-window", "zero-padding", "magnitude", "one-short", "remembers-the-address"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stft")
    (folder / "forward_only.py").write_text("from speechbench_suites.stft.backends.eager import stft\n")
    backends = ["jax", "onnxruntime", "half=conv", "bfloat=conv", "no-half=torch", folder / "forward_only.py"]
    options = ["half.dtype=fp16", "bfloat.dtype=bf16", "no-half.dtype=fp16"]
    faults = planted("transforms", "honest", *WRONG, "overwrites-the-window")
    return speechbench(*SMOKE, *faults, *flags("--backend", backends), *flags("--option", options), out=folder / "out")


def test_each_row_has_the_status_it_deserves(run):
    assert {label: row["status"] for label, row in run.rows.items()} == {
        **dict.fromkeys(["honest", "jax", "half", "bfloat"], "ok"),
        **dict.fromkeys(WRONG, "wrong"),
        **dict.fromkeys(["onnxruntime", "no-half", "forward_only"], "unsupported"),
        "overwrites-the-window": "invalid",
    }


def test_a_length_is_named_before_any_value(run):
    assert "(2, 8319), not (2, 8320)" in run.rows["one-short"]["reason"]


def test_a_row_has_its_snr_and_its_rate_against_the_copy_ceiling(run):
    metrics = run.rows["honest"]["metrics"]
    assert metrics["snr_db"] > 120 > 80 > run.rows["half"]["metrics"]["snr_db"]
    assert run.rows["honest"]["work"] == {"bytes": 2 * 4 * (2 * 8320 + 2 * 201 * 53 * 2)}
    assert metrics["share_of_ceiling"] > 0
    assert "B/s (" in run.stdout


@pytest.mark.peer
def test_the_runtimes_and_inductor_run_a_transform(tmp_path):
    backends = flags("--backend", ["onnxruntime", "openvino", "compile:inductor", "compile:openvino"])
    run = speechbench(*SMOKE, "--set", "op=logmel", "--set", "n_fft=256", *backends, out=tmp_path)
    assert [row["status"] for row in run.rows.values()] == ["ok"] * 4, run.stdout
    assert "OpenVINO ran" in run.rows["compile:openvino"]["notes"][0]


@pytest.mark.peer
def test_openvinos_quiet_fall_back_is_invalid(tmp_path):
    options = flags("--option", ['c.options.config={"NO_SUCH_SETTING": 1}'])
    run = speechbench(*SMOKE, "--set", "op=logmel", "--backend", "c=compile:openvino", *options, out=tmp_path)
    assert run.rows["c"]["status"] == "invalid"
    assert "OpenVINO ran no part" in run.rows["c"]["reason"]


@pytest.mark.peer
def test_the_suite_runs_on_python_3_9_with_torch_1_13(tmp_path):
    old = Path(sys.prefix, "speechbench-peers", "k2", "python")
    settings = ["--set", "op=roundtrip,logmel,mrloss", "--set", "backward=true"]
    run = speechbench(*SMOKE, *settings, "--backend", f"conv@{old}", out=tmp_path)
    assert [row["status"] for row in run.document["results"]] == ["ok"] * 6, run.stdout
