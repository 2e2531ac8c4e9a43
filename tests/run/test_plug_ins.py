"""Backends from other packages, in other interpreters, and in speechbench's own process."""

import importlib.metadata
import os
import subprocess
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.command import SMOKE, WITH_PLUGIN, flags, speechbench

HONEST = "from speechbench_suites.rnnt.loss import rnnt_loss\n"


def link_with_requirements(name, site, seen):
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        if not (site / top).exists() and not top.endswith(".pth"):
            (site / top).symlink_to(distribution.locate_file(top))
    for requirement in map(Requirement, distribution.requires or []):
        if requirement.name not in seen and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            seen.add(requirement.name)
            link_with_requirements(requirement.name, site, seen)


@pytest.fixture(scope="module")
def interpreters(tmp_path_factory):
    """One that has torch and numpy and nothing of speechbench's, and one that has nothing at all."""
    lean, empty = (tmp_path_factory.mktemp(name) / "bin" / "python" for name in ("lean", "empty"))
    for python in (lean, empty):
        venv.create(python.parent.parent, symlinks=True)
    site = subprocess.check_output([lean, "-c", "import site; print(site.getsitepackages()[0])"], text=True).strip()
    for name in ("torch", "numpy"):
        link_with_requirements(name, Path(site), set())
    return lean, empty


@pytest.fixture(scope="module")
def run(tmp_path_factory, interpreters):
    folder, (lean, empty) = tmp_path_factory.mktemp("plug-ins"), interpreters
    (folder / "peeks.py").write_text("import pydantic\n" + HONEST)
    (folder / "sibling.py").write_text(HONEST)
    (folder / "json.py").write_text("import json, os\nfrom sibling import rnnt_loss\njson.loads(os.environ['GIVEN'])\n")
    specs = [
        "torch",
        "toy",
        f"there=toy@{lean}",
        f"{folder}/peeks.py@{lean}",
        f"bare=torch@{empty}",
        folder / "json.py",
    ]
    options = ["there.scale=1", "json.env.GIVEN=1", "json.threads=1"]
    arguments = [*flags("--backend", specs), *flags("--option", options), "--rounds", 2, "--threads", 2]
    return speechbench(*SMOKE, *arguments, out=folder / "out", env=WITH_PLUGIN)


@pytest.mark.slow
def test_an_entry_point_backend_gets_its_options(run):
    assert (run.rows["toy"]["status"], run.rows["there"]["status"]) == ("wrong", "ok")


@pytest.mark.slow
def test_another_interpreter_is_compared_with_its_own_torch(run):
    assert run.rows["torch@there"]["status"] == "ok"
    assert run.rows["there"]["vs_companion"] is not None
    assert run.rows["there"]["vs_baseline"] is not None


@pytest.mark.slow
def test_another_interpreter_does_not_see_the_parents_packages(run):
    assert run.rows["peeks"]["status"] == "unavailable"
    assert "pydantic" in run.rows["peeks"]["reason"]


@pytest.mark.slow
def test_an_interpreter_without_torch_is_unavailable(run):
    assert run.rows["bare"]["status"] == "unavailable"
    assert "No module named" in run.rows["bare"]["reason"]


@pytest.mark.slow
def test_declared_differences_keep_their_ratio_and_are_named(run):
    row = run.rows["json"]
    assert (row["status"], row["threads"]) == ("ok", 1)
    assert row["vs_baseline"] is not None
    assert {"threads 1 against 2", "GIVEN 1 against as inherited"} <= set(row["differences"])


def test_in_process_reaches_a_debugger_and_is_unranked(tmp_path):
    (tmp_path / "mine.py").write_text(f"import os, sys\n{HONEST}if not hasattr(sys, 'seen'):\n    breakpoint()\n")
    commands = "sys.seen = True\np os.getppid(), 6 * 7\nc\n"
    run = speechbench(*SMOKE, "--backend", tmp_path / "mine.py", "--in-process", out=tmp_path / "out", stdin=commands)
    assert run.code == 0
    assert f"({os.getpid()}, 42)" in run.stdout
    assert "unranked" in run.stdout
    assert (run.rows["mine"]["status"], run.rows["mine"]["vs_baseline"]) == ("ok", None)
