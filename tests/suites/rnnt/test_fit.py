import json
import math

import pytest

from speechbench_suites.rnnt.batching import padded_cells
from speechbench_suites.rnnt.commands.search import Trial, search
from speechbench_suites.rnnt.commands.sizing import ByBatchSize, ByMaxFrames
from support.command import flags, speechbench

# The longest utterance and the one with the most labels are different ones, and neither comes first.
TABLE = [(40 + index % 30, 5 + index % 7) for index in range(3000)] + [(100, 3), (20, 29)]


def searched(sizing, budget, need=lambda cells: 50_000 + 10 * cells, free=math.inf, longest_s=1e9):
    def run(size):
        cells = sizing.worst_cells(size)
        return Trial(size, cells, need(cells) if need(cells) <= free else None, cells * 1e-6)

    return search(sizing, run, budget, free, longest_s)


def test_the_worst_batch_joins_the_longest_utterance_and_the_longest_transcript():
    assert padded_cells(ByBatchSize(TABLE).worst(8)[0]) == 8 * 100 * 30


@pytest.mark.parametrize("need", [lambda c: 50_000 + 10 * c, lambda c: 50_000 + 5 * c + c * c // 20_000])
@pytest.mark.parametrize("budget", [90_000, 150_000, 400_000, 1_000_000, 2_500_000])
def test_it_finds_the_largest_size_in_a_few_trials(budget, need):
    sizing = ByBatchSize(TABLE)
    found = searched(sizing, budget, need)
    assert found.confirmed.size == max(n for n in range(1, 200) if need(sizing.worst_cells(n)) <= budget)
    assert found.estimate is None
    assert len(found.trials) <= 9


def test_by_max_frames_the_confirmed_size_fits_and_is_near_the_limit():
    sizing = ByMaxFrames(TABLE)
    found = searched(sizing, 500_000)
    assert 0.8 * 500_000 < found.confirmed.bytes <= 500_000


def test_it_stops_at_the_whole_corpus_and_says_when_nothing_fits():
    assert searched(ByBatchSize(TABLE[:50]), 10**12).confirmed.size == 50
    assert searched(ByBatchSize(TABLE), 1000).confirmed is None


@pytest.mark.parametrize(("limit", "obstacle"), [({"free": 10**6}, "lacks the memory"), ({"longest_s": 0.1}, "longer")])
def test_what_cannot_be_run_here_is_an_estimate_and_not_confirmed(limit, obstacle):
    found = searched(ByBatchSize(TABLE), 30_050_000, **limit)
    assert found.confirmed.size <= 34
    assert found.estimate == pytest.approx(1000, abs=1)
    assert obstacle in found.obstacle


@pytest.mark.slow
def test_the_command_confirms_by_running_and_does_not_size_a_wrong_backend(tmp_path):
    (tmp_path / "t.csv").write_text("T,U\n" + "".join(f"{t},{u}\n" for t, u in TABLE[-400:]))
    (tmp_path / "off.py").write_text(
        "from speechbench_suites.rnnt import loss\ndef rnnt_loss(*x): return loss.rnnt_loss(*x) * 1.1\n"
    )
    backends = flags("--backend", ["torch", "fused", tmp_path / "off.py"])
    settings = flags("--set", [f"shapes={tmp_path / 't.csv'}", "dim=256", "vocab=256"])
    done = speechbench("fit", "rnnt", "--memory", "120MiB", "--device", "cpu", *backends, *settings, out=tmp_path / "o")
    eager, fused, off = json.loads((tmp_path / "o" / "fit.json").read_text())["backends"]
    assert (done.code, off["status"], off["measured"]) == (1, "wrong", {}), done.stderr
    assert 60 * 2**20 < eager["measured"]["bytes"] <= 120 * 2**20
    assert eager["measured"]["worst_batch"] == [eager["measured"]["batch_size"], 100, 29]
    assert fused["measured"]["batch_size"] > 4 * eager["measured"]["batch_size"]
    assert eager["estimated"]["epoch_hours"] > eager["measured"]["typical_step_s"] / 3600
    assert "~" in done.stdout
