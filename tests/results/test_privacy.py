import socket

import pytest

from speechbench.io.files import local_path
from speechbench.report import render
from speechbench.results.storage import load_results, save_results
from support.planning import results_with


@pytest.fixture
def results(monkeypatch):
    monkeypatch.setenv("HOME", "/home/mholm")
    monkeypatch.setenv("LOGNAME", "mholm")
    monkeypatch.setattr(socket, "gethostname", lambda: "joiner.lab.example")
    results = results_with({"a": 1.0, "b": 2.0}, preset="smoke", options=["b.env.HF_TOKEN=hf_abcdefgh"])
    results.plan.command += ["--set", "shapes=/scratch/mholm/t.csv", "--backend", "/home/mholm/mine.py"]
    results.results[0].notes = ['mholm said "no" on joiner.lab.example', "The pool on joiner is full."]
    return results


def test_neither_the_file_nor_the_issue_names_the_user_the_host_the_home_or_a_secret(results, tmp_path):
    save_results(results, tmp_path)
    for text in ((tmp_path / "results.json").read_text(), render(results, "issue")):
        assert not [word for word in ("mholm", "lab.example", "on joiner", "hf_abcdefgh") if word in text]
        assert "shapes=/scratch/$USER/t.csv" in text


def test_a_name_that_is_also_a_stages_is_left_there_and_paths_can_be_restored(results, tmp_path):
    save_results(results, tmp_path)
    assert "joiner" in load_results(tmp_path).results[0].stages
    assert str(local_path("/scratch/$USER/t.csv")) == "/scratch/mholm/t.csv"


def test_the_issue_has_the_figures_the_environment_and_the_command(results):
    text = render(results, "issue")
    assert all(part in text for part in ("1.00 s", "A test CPU", "    speechbench run rnnt --preset smoke"))
