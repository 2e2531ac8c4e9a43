import ctypes
import json
import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from speechbench import UsageError
from support.command import COMMAND, SMOKE, speechbench, whole_run
from support.planning import plan_for

RUN = [*SMOKE, "--backend", "torch", "--rounds", "2"]
WITHOUT_LINUX = """
import builtins, ctypes, io, os
for name in ("O_TMPFILE", "sched_getaffinity"):
    delattr(os, name)
def hiding(file, *arguments, _open=io.open, **options):
    if str(file).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(2, "No such file or directory", str(file))
    return _open(file, *arguments, **options)
io.open = hiding  # pathlib's. psutil, which has its own ways on every system, uses the builtin.
def without_glibc(self, name, _get=ctypes.CDLL.__getattr__):
    if name == "malloc_trim":
        raise AttributeError(name)
    return _get(self, name)
ctypes.CDLL.__getattr__ = without_glibc
"""


def restricted(restrict, *arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], preexec_fn=restrict, capture_output=True, text=True)


def as_an_ordinary_user():
    """Root then obeys permissions too, without the capability CAP_DAC_OVERRIDE."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(24, 1, 0, 0, 0) == 0


def test_a_read_only_folder_and_a_file_in_the_way_are_named(tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "locked").mkdir(mode=0o555)
    for out in (tmp_path / "locked", tmp_path / "locked" / "below", tmp_path / "file"):
        done = restricted(as_an_ordinary_user, *RUN, "--out", out)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert f"cannot write to {out}" in done.stderr
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("most_bytes", [6000, 24_000])
def test_a_full_disk_stops_the_run_with_the_cause_and_it_can_be_resumed(tmp_path, monkeypatch, most_bytes):
    """Writes fail beyond a size: the first limit stops the reference, and the second a save after some rounds."""
    monkeypatch.setenv("SPEECHBENCH_CACHE", str(tmp_path / "cache"))
    arguments = [
        *RUN,
        "--set",
        "dim=4" if most_bytes > 10_000 else "dim=32",
        "--set",
        "vocab=4",
        "--out",
        tmp_path / "o",
    ]
    done = restricted(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)), *arguments)
    assert done.returncode == 2, done.stderr
    assert "File too large: " in done.stderr and "--resume" in done.stderr and "Traceback" not in done.stderr
    (before,) = json.loads((tmp_path / "o" / "results.json").read_text())["results"]
    assert not list(tmp_path.rglob("*.partial"))
    (after,) = speechbench(*arguments[:-2], "--resume", out=tmp_path / "o").rows.values()
    assert (after["status"], after["rounds"][: len(before["rounds"])]) == ("ok", before["rounds"])


@pytest.mark.slow
def test_two_runs_at_once_share_the_caches_and_a_third_mends_them(tmp_path):
    def run(name):
        arguments = ["run", "whisper", "--preset", "smoke", "--device", "cpu", "--rounds", 1]
        done = whole_run(*arguments, out=tmp_path / name, env={"SPEECHBENCH_CACHE": str(tmp_path / "cache")})
        assert done.code == 0, done.stdout + done.stderr
        return done.rows["torch"]["inputs_hash"], done.rows["torch"]["error"]

    with ThreadPoolExecutor() as pool:
        one, other = pool.map(run, ["one", "other"])
    entries = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert {file.relative_to(tmp_path / "cache").parts[0] for file in entries} >= {"references", "audio"}
    for file in entries:
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2] + bytes(64) + content[len(content) // 2 + 64 :])
    assert one == other == run("third")


@pytest.mark.slow
@pytest.mark.parametrize("locale", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}])
def test_spaces_and_accents_without_a_terminal_in_any_locale(tmp_path, locale):
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "durées.csv").write_text("T,U,é\n9,2,é\n7,3,é\n", "utf-8")
    (folder / "é.py").write_text(
        "from speechbench_suites.rnnt.loss import rnnt_loss  # é\nprint(ascii('é'))\n", "utf-8"
    )
    arguments = [*RUN, "--backend", folder / "é.py", "--set", f"shapes={folder / 'durées.csv'}"]
    environment = {**locale, "SPEECHBENCH_CACHE": str(folder / "cache")}
    done = speechbench(*arguments, out=folder / "résultats", env=environment, cwd=folder)
    assert done.code == 0, done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert [row["status"] for row in done.rows.values()] == ["ok", "ok"]
    assert "mes données" in (done.folder / "report.html").read_text("utf-8")
    for verb in (["report", done.folder], ["explain", done.folder], [*arguments, "--resume", "--out", done.folder]):
        assert speechbench(*verb, env=environment, cwd=folder).code == 0


@pytest.mark.slow
def test_without_linuxs_calls_there_is_a_fallback_or_an_unknown(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_LINUX)
    environment = {"PYTHONPATH": str(tmp_path), "SPEECHBENCH_START_METHOD": "spawn"}
    settings = ["--set", "shapes=drawn", "--set", "vocab=128", "--rounds", 1]
    done = speechbench(*RUN, *settings, out=tmp_path / "o", env=environment)
    assert done.code == 0, done.stderr
    assert done.rows["torch"]["peak_memory_bytes"] > 2**23
    assert "Its memory was sampled" in " ".join(done.rows["torch"]["notes"])
    assert (done.document["environment"]["cpu_quota"], done.document["environment"]["cpu_governor"]) == (None, None)


class Trap:
    def __init__(self, mark):
        self.mark = str(mark)

    def __reduce__(self):
        return os.mkdir, (self.mark,)


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize(("suite", "key"), [("rnnt", "shapes"), ("tts", "t2s")])
def test_a_pickle_that_would_run_code_is_refused(tmp_path, suite, key, is_zip):
    torch.save(Trap(tmp_path / "ran"), tmp_path / "file.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(UsageError, match="holds more than tensors"):
        plan_for(suite, settings=[f"{key}={tmp_path / 'file.pt'}"])
    assert not (tmp_path / "ran").exists()
