"""Ctrl-C and kill -9 leave no worker and no broken file, and --resume does only what is missing."""

import json
import os
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from support.command import COMMAND, PLANTED, SMOKE, speechbench


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stored_rounds(out):
    file = out / "results.json"
    return [row["rounds"] for row in json.loads(file.read_text())["results"]] if file.exists() else []


@pytest.mark.filterwarnings("ignore:os.fork")
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes(tmp_path, number):
    log, out, backend = tmp_path / "calls.log", tmp_path / "out", tmp_path / "recording.py"
    shutil.copy(PLANTED / "recording.py", backend)
    arguments = [*SMOKE, "--rounds", "2", "--backend", "torch", "--backend", str(backend)]
    arguments += ["--option", "recording.hang_at_vocab=32"]
    env = {"CALL_LOG": str(log)}
    with subprocess.Popen(
        [*COMMAND, *arguments, "--out", str(out)],
        env={**os.environ, **env},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        try:
            wait_until(lambda: any(stored_rounds(out)))
            log.with_suffix(".hang").touch()
            wait_until(log.with_suffix(".hanging").exists)
            assert "another run is writing" in speechbench(*arguments, "--resume", out=out, env=env).stderr
            family = psutil.Process(parent.pid).children(recursive=True)
            parent.send_signal(number)
            stderr = parent.communicate(timeout=60)[1]
        finally:
            parent.kill()
    assert len(family) >= 2
    wait_until(lambda: all(map(is_gone, family)), seconds=10)
    assert not list(out.glob(".*"))
    if number == signal.SIGINT:
        assert parent.returncode == 130
        assert "--resume" in stderr
        assert "Traceback" not in stderr
        assert "incomplete" in (out / "report.md").read_text()
    before = stored_rounds(out)
    assert [len(rounds) for rounds in before] == [1, 1]

    log.with_suffix(".hang").unlink()
    log.unlink()
    if number == signal.SIGKILL:
        other_work = speechbench(*arguments, "--set", "vocab=40", "--resume", out=out, env=env)
        assert (other_work.code, "differs in cases" in other_work.stderr) == (2, True)
        source = backend.read_text()
        backend.write_text(source + "# edited\n")
        assert "has changed" in speechbench(*arguments, "--resume", out=out, env=env).stderr
        backend.write_text(source)
    resumed = speechbench(*arguments, "--resume", out=out, env=env)
    assert resumed.code == 0
    assert [rounds[:1] for rounds in stored_rounds(out)] == before
    assert [(len(row["rounds"]), row["finished"]) for row in resumed.rows.values()] == [(2, True)] * 2
    assert len({line.split()[1] for line in log.read_text().splitlines()}) == 1
