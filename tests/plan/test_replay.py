import json
import sys

import pytest

from speechbench import UsageError
from speechbench.plan.model import Plan
from speechbench.plan.replay import build_replay
from speechbench.plan.request import Request
from speechbench.results.storage import as_stored
from support.command import SMOKE, speechbench
from support.planning import KnownMachine, plan_for


def stored(suite="rnnt", **request):
    return Plan.model_validate(as_stored(plan_for(suite, preset="smoke", **request)))


def replayed(plan, **flags):
    return build_replay(plan, Request("theirs.json", **flags), KnownMachine())


def test_the_plan_comes_back_without_the_table_that_it_was_made_from(tmp_path):
    (tmp_path / "t.csv").write_text("T,U\n9,2\n7,3\n")
    options = ["b.dtype=bf16", "b.threads=64", "b.onednn=false"]
    theirs = stored(
        settings=[f"shapes={tmp_path / 't.csv'}", "vocab=8,9"], backends=["a=torch", "b=fused"], options=options
    )
    (tmp_path / "t.csv").unlink()
    ours = replayed(theirs)
    assert as_stored(ours)["cases"] == as_stored(theirs)["cases"]
    assert [(arm.label, arm.dtype, arm.threads) for arm in ours.backends] == [("a", "fp32", 2), ("b", "bf16", 2)]
    assert (ours.backends[1].options["onednn"], ours.rounds, ours.swept) == (False, theirs.rounds, ["vocab"])


def test_audio_that_is_not_here_is_asked_for():
    theirs = stored("whisper", backends=["torch"])
    theirs.cases[0].params["audio"] = "~/not/here"
    with pytest.raises(UsageError, match="own copy with --set"):
        replayed(theirs)
    assert replayed(theirs, settings=["audio=samples-short"]).cases[0].data["_clips"]


@pytest.mark.parametrize(
    "change",
    [
        {"name": "/tmp/theirs.py"},
        {"name": "torch@/bin/sh"},
        {"python": "/bin/sh"},
        {"env": {"LD_PRELOAD": "x.so"}},
        {"name": "compile:eager", "options": {"import": "theirs"}},
        {"name": "compile:eager", "options": {"options.cpp.cxx": "/bin/sh"}},
        {"options": {"env.PYTHONPATH": "/tmp"}},
    ],
)
def test_code_that_the_file_names_is_not_run(change):
    theirs = stored(backends=["torch", "other=torch"])
    theirs.backends[1] = theirs.backends[1].model_copy(update=change)
    arm = replayed(theirs).backends[1]
    assert (arm.source, arm.python, arm.env, arm.options) == ("", None, {}, {})
    assert "If you trust it, add: --" in arm.refusal.reason


def test_modules_come_from_this_installation_and_a_label_smuggles_nothing():
    theirs = stored(backends=["torch"])
    theirs.workload, theirs.backends[0].source = "os:system", "os"
    ours = replayed(theirs)
    assert (ours.workload, ours.backends[0].source) == (plan_for().workload, "speechbench_suites.rnnt.backends.eager")
    theirs.backends[0].label = f"x=torch@{sys.executable} "
    with pytest.raises(UsageError, match="label"):
        replayed(theirs)


@pytest.mark.slow
def test_someones_results_are_run_here_and_their_file_only_when_it_is_named_again(tmp_path):
    file, mark = tmp_path / "mine.py", tmp_path / "ran"
    file.write_text(f"from speechbench_suites.rnnt.loss import rnnt_loss\nopen({str(mark)!r}, 'w')\n")
    theirs = speechbench(
        *SMOKE, "--rounds", 2, "--backend", "torch", "--backend", file, "--profile", out=tmp_path / "theirs"
    )
    assert "mine" in speechbench("explain", theirs.folder).stdout
    document = theirs.document
    document["results"][0]["stages"]["joiner"] *= 5000
    document["results"][0]["median_s"] = document["results"][0]["staged_step_s"] = sum(
        document["results"][0]["stages"].values()
    )
    (tmp_path / "theirs.json").write_text(json.dumps(document))
    mark.unlink()
    ours = speechbench("repro", tmp_path / "theirs.json", out=tmp_path / "ours")
    assert (ours.code, ours.rows["mine"]["status"], mark.exists()) == (0, "unavailable", False), ours.stderr
    assert "One stage is slower there: joiner" in " ".join(ours.stdout.split())
    assert "Theirs beside ours" in (ours.folder / "report.html").read_text()
    again = speechbench("repro", theirs.folder, "--backend", file, "--rounds", 1, out=tmp_path / "again")
    assert (again.code, again.rows["mine"]["status"], mark.exists()) == (0, "ok", True)
