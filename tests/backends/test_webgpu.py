"""The work that WebGPU cannot take. tests/suites/whisper/test_runtimes.py has the work that it can."""

import pytest

from support.command import speechbench

pytestmark = pytest.mark.peer


@pytest.mark.parametrize(
    ("suite", "settings", "status", "cause"),
    [
        ("bandsplit", [], "unsupported", "a Split node needs more than the"),
        ("stft", ["--set", "op=stft"], "invalid", "fell back on the CPU for STFT"),
    ],
)
def test_a_graph_beyond_it_gets_no_time_and_a_cause(suite, settings, status, cause, tmp_path):
    smoke = ["--preset", "smoke", "--device", "cpu", "--rounds", 1, "--seconds", 0.01]
    row = speechbench("run", suite, *smoke, *settings, "--backend", "webgpu", out=tmp_path).rows["webgpu"]
    assert (row["status"], row["median_s"]) == (status, None), row["reason"]
    assert cause in row["reason"]
