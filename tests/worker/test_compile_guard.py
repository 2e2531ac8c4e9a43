"""The compile guard against planted backends, through the real command."""

import pytest

from support.command import failed_checks, planted, speechbench

SMOKE = ["run", "bandsplit", "--preset", "smoke", "--device", "cpu", "--rounds", 1]
LIES = {
    "discards": ("compiled code ran", "never called"),
    "first-call-only": ("compiled code ran", "were not called"),
    "gives-up": ("compiled code ran", "gave up"),
    "new-shapes": ("under the recompile limit", "recompile limit"),
    "compiles-late": ("nothing compiled while timed", "compiled while timed"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    backends = planted("optimizing", "untouched", "compiles", "in-place", *LIES)
    return speechbench(*SMOKE, *backends, out=tmp_path_factory.mktemp("compile"))


@pytest.mark.parametrize("label", LIES)
def test_a_compiler_that_did_not_do_the_timed_work_is_invalid(run, label):
    row, (check, cause) = run.rows[label], LIES[label]
    assert (row["status"], failed_checks(row)) == ("invalid", [check]), row["reason"]
    assert cause in row["reason"]


@pytest.mark.parametrize("label", ["compiles", "in-place"])
def test_one_that_did_passes_although_it_is_no_faster(run, label):
    assert run.rows[label]["status"] == "ok", run.rows[label]["reason"]
    assert "compiled code ran" in [check["name"] for check in run.rows[label]["checks"]]


def test_the_row_says_what_was_compiled(run):
    compilation = run.rows["compiles"]["compilation"]
    assert (compilation["graphs"], compilation["graph_breaks"]) == (2, 1)
    assert compilation["cold_s"] > 0
    assert 0 < compilation["eager_share"] <= 1
    assert "pays off after" in run.stdout


def test_a_backend_that_never_asked_for_a_compiler_is_not_held_to_one(run):
    assert (run.rows["untouched"]["status"], run.rows["untouched"]["compilation"]) == ("ok", None)


def test_a_library_that_decorates_a_function_as_it_is_imported_promises_nothing(tmp_path):
    library = tmp_path / "site-packages" / "library.py"
    library.parent.mkdir()
    library.write_text("import torch\n@torch.compile(dynamic=True)\ndef unused(x):\n    return x\n")
    (tmp_path / "mine.py").write_text("import library\ndef optimize(model):\n    return model\n")
    env = {"PYTHONPATH": str(library.parent)}
    run = speechbench(*SMOKE, "--backend", tmp_path / "mine.py", out=tmp_path / "out", env=env)
    assert run.rows["mine"]["status"] == "ok", run.rows["mine"]["reason"]
    assert list(run.rows["mine"]["stages"])[:3] == ["stft", "network (rest)", "band_split"]
