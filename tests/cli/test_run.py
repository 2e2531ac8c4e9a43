"""Runs the command as a user would, and holds what it writes to the public contract."""

import csv
import getpass
import json
import shutil
import socket
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from speechbench.plan.discovery import suite_names
from support.command import BRIEF, SMOKE, flags, speechbench

CONTRACT_FIELDS = {
    *("suite", "case", "params", "backend", "status", "reason", "median_s", "rounds", "first_call_s"),
    *("peak_memory_bytes", "stages", "metrics", "checks", "vs_baseline"),
}
NARROW, WIDE = 16, 4096


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A sweep in the user's home folder, without --out."""
    home = tmp_path_factory.mktemp("home")
    (home / "my shapes.csv").write_text("T,U\n20,4\n9,0\n3,7\n12,5\n")
    settings = flags("--set", ["shapes=my shapes.csv", f"vocab={NARROW},{WIDE}", "batches=2"])
    backends = flags("--backend", ["torch", "torchaudio"])
    outcome = speechbench(*SMOKE, *BRIEF, "--rounds", 2, *settings, *backends, cwd=home, env={"HOME": str(home)})
    (outcome.folder,) = (home / "results").iterdir()
    return outcome


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    """It has one row, because torch's profiler spends seconds on imports in each worker."""
    schedule = ["--profile", "--schedule", "wait=10,warmup=10,active=20,repeat=2"]
    arguments = [*SMOKE, *BRIEF, "--set", "batches=2", "--backend", "torchaudio", *schedule]
    return speechbench(*arguments, out=tmp_path_factory.mktemp("profiled"))


@pytest.fixture(params=["run", "profiled"])
def either_run(request):
    return request.getfixturevalue(request.param)


def test_rows_have_the_contracts_fields_and_meanings(run):
    assert run.code == 0, run.stdout
    document = run.document
    assert (document["schema"], document["plan"]["workload_version"]) == (1, 1)
    assert [(row["params"]["vocab"], row["backend"]) for row in document["results"]] == [
        (vocab, backend) for vocab in (NARROW, WIDE) for backend in ("torch", "torchaudio")
    ]
    for row in document["results"]:
        assert row.keys() >= CONTRACT_FIELDS
        assert (row["status"], row["reason"]) == ("ok", None)
        assert row["median_s"] == statistics.median(map(statistics.median, row["rounds"]))
        assert row["first_call_s"] > 0
        assert list(row["stages"]) == ["joiner", "loss", "backward"]
        assert row["metrics"]["frames_per_second"] == pytest.approx(22 / row["median_s"])
        assert row["metrics"]["padding_waste"] == pytest.approx(1 - 205 / 392)
        assert (row["vs_baseline"] is None) == (row["backend"] == "torch")


def test_peak_memory_is_what_the_step_adds(run):
    # The larger batch has 2 utterances, padded to 20 frames and 4 + 1 label positions, in float32.
    logits_bytes = 2 * 20 * 5 * WIDE * 4
    peaks = {(row["backend"], row["params"]["vocab"]): row["peak_memory_bytes"] for row in run.document["results"]}
    for backend in ("torch", "torchaudio"):
        # A step holds the logits and a few tensors of their size. The whole process is far larger.
        assert logits_bytes < peaks[backend, WIDE] < 10 * logits_bytes
        assert peaks[backend, NARROW] is None or 0 < peaks[backend, NARROW] < peaks[backend, WIDE]


def test_the_schedule_records_exactly_its_steps_and_keeps_every_cycle(profiled):
    assert profiled.code == 0, profiled.stdout
    profile = profiled.rows["torchaudio"]["profile"]
    assert profile["recorded_steps"] == [*range(20, 40), *range(60, 80)]
    for trace, first in zip(profile["traces"], (20, 60), strict=True):
        events = json.loads((profiled.folder / trace).read_text())["traceEvents"]
        names = {str(event.get("name")) for event in events}
        steps = {name for name in names if "ProfilerStep" in name}
        assert steps == {f"ProfilerStep#{step}" for step in range(first, first + 20)}
        assert {"joiner", "loss", "backward"} <= names
    operators = {each["name"]: each for each in profile["operators"]}
    assert operators["aten::tanh"]["calls"] == 1
    times = [each["cpu_s"] for each in profile["operators"]]
    assert times == sorted(times, reverse=True)
    assert profile["overhead"] is not None


def test_results_name_no_host_user_or_home(run):
    text = (run.folder / "results.json").read_text()
    assert str(run.folder.parent.parent) not in text
    assert "~/my shapes.csv" in text
    values = json.dumps(run.document["environment"]).replace('"', " ").split()
    assert not {socket.gethostname(), getpass.getuser()} & set(values)


@pytest.mark.parametrize(("name", "file"), [("markdown", "report.md"), ("csv", "results.csv"), ("html", "report.html")])
def test_report_renders_the_same_again_from_the_json_alone(either_run, tmp_path, name, file):
    copy = shutil.copy(either_run.folder / "results.json", tmp_path / "copy.json")
    assert speechbench("report", copy, "--format", name).stdout == (either_run.folder / file).read_text()


def test_report_prints_the_table_that_the_run_printed(either_run):
    table, closing_line, _ = either_run.stdout.partition("Reports are in ")
    assert closing_line
    assert "torchaudio" in table
    report = speechbench("report", either_run.folder)
    assert (report.code, report.stdout.rstrip()) == (0, table.rstrip())


def test_the_csv_holds_the_numbers(run):
    with (run.folder / "results.csv").open() as file:
        times = [float(line["median_s"]) for line in csv.DictReader(file)]
    assert times == [row["median_s"] for row in run.document["results"]]


def test_an_earlier_run_is_never_written_over(run):
    before = (run.folder / "results.json").read_bytes()
    again = speechbench(*SMOKE, out=run.folder)
    assert (again.code, "--resume" in again.stderr) == (2, True)
    assert (run.folder / "results.json").read_bytes() == before


@pytest.mark.slow
def test_all_suites_go_into_one_results_file_that_resumes_and_renders(tmp_path):
    arguments = ["run", "all", "--preset", "smoke", "--device", "cpu", *BRIEF, "--backend", "torch"]
    run = speechbench(*arguments, out=tmp_path)
    rows = run.document["results"]
    assert [(row["suite"], row["status"]) for row in rows] == [(name, "ok") for name in suite_names()]
    for text in (run.stdout, (tmp_path / "report.md").read_text(), (tmp_path / "report.html").read_text()):
        assert all(f"{row['suite']}, smoke" in text for row in rows)
    assert speechbench(*arguments, "--resume", out=tmp_path).document["results"] == rows


def test_a_named_backend_that_is_unavailable_fails_the_run(tmp_path):
    run = speechbench(*SMOKE, *BRIEF, *flags("--backend", ["torch", "warp-rnnt"]), out=tmp_path)
    assert run.code == 1
    assert run.rows["warp-rnnt"]["status"] == "unavailable"
    assert "GPU" in run.rows["warp-rnnt"]["reason"]
    assert run.rows["torch"]["median_s"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "rnt"], "Did you mean 'rnnt'?"),
        (["run", "rnnt", "--device", "cdua"], "Did you mean 'cuda'?"),
        (["run", "rnnt", "--device", "cuda:99"], "not present"),
        (["run", "rnnt", "--rounds", "two"], "--rounds"),
        (["run", "rnnt", "--resume"], "--out"),
        (["report", "nothing.json"], "cannot read"),
        (["report", ".", "--format", "htm"], "Did you mean 'html'?"),
    ],
)
def test_bad_usage_gets_exit_2_and_leaves_nothing(tmp_path, arguments, message):
    run = speechbench(*arguments, cwd=tmp_path)
    assert run.code == 2
    assert message in run.stderr
    assert "Traceback" not in run.stderr
    assert not list(tmp_path.iterdir())


def test_dry_run_lists_the_cases_and_runs_nothing(tmp_path):
    run = speechbench(*SMOKE, "--set", "vocab=8,16", "--set", "dim=4,8", "--dry-run", cwd=tmp_path)
    assert run.code == 0
    assert all(f"vocab={vocab} dim={dim}" in run.stdout for vocab in (8, 16) for dim in (4, 8))
    assert not list(tmp_path.iterdir())


def test_list_and_doctor_name_a_library_that_is_installed_but_broken(tmp_path):
    (tmp_path / "torchaudio.py").write_text("raise OSError('libc10_cuda.so: cannot open shared object file')")
    # `doctor` imports every backend. Breaking the largest libraries too saves the seconds that their imports take.
    large = ("jax", "transformers", "faster_whisper", "numba")
    for library in large:
        (tmp_path / f"{library}.py").write_text(f"raise OSError('{library} is damaged')")
    env = {"PYTHONPATH": str(tmp_path), "CUDA_LAUNCH_BLOCKING": "1"}
    listing, doctor = speechbench("list", "rnnt", env=env), speechbench("doctor", env=env)
    assert (listing.code, doctor.code) == (0, 0)
    for word in ("max-frames-10k", "batch_size", "prune_range", "libc10_cuda.so", "pip install"):
        assert word in listing.stdout
    for word in ("torch 2.", "libc10_cuda.so", "CUDA_LAUNCH_BLOCKING is set", "jax is damaged"):
        assert word in " ".join(doctor.stdout.split())


def test_the_package_and_the_help_import_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "speechbench", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path.home())
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not {"torch", "numpy", "pydantic", "matplotlib"} & imported
