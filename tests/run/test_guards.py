"""Each guard against a planted liar that it must catch, and an honest twin that it must pass."""

import pytest

from support.command import SMOKE, WITH_PLUGIN, failed_checks, flags, planted, speechbench

LIES = {
    "loss-1-percent": ("wrong", "first answer"),
    "gradient-1-percent": ("wrong", "first answer"),
    "one-item": ("wrong", "first answer"),
    "nan": ("wrong", "first answer"),
    "padding-gradient": ("wrong", "first answer"),
    "wrong-blank": ("wrong", "first answer"),
    "ignores-lengths": ("wrong", "first answer"),
    "summed": ("wrong", "first answer"),
    "wrong-later": ("wrong", "timed answers"),
    "wrong-sometimes": ("wrong", "timed answers"),
    "remembers-shape": ("wrong", "refilled inputs"),
    "remembers-values": ("invalid", "as fast on unseen inputs"),
    "piles-up": ("invalid", "nothing piles up"),
    "overwrites-targets": ("invalid", "inputs intact"),
    "quietly-half": ("invalid", "device and dtype as declared"),
}
HONEST = ["honest", "forgets", "overwrites-logits", "float64", "one-thread"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    backends = planted("lying", *HONEST, *LIES, "no-gradient") + planted("queued", "waits", "does-not-wait")
    backends += planted("declared_bf16", "bf16", "bf16-and-wrong")
    return speechbench(*SMOKE, "--rounds", 2, "--threads", 2, *backends, out=tmp_path_factory.mktemp("guards"))


@pytest.mark.parametrize("label", LIES)
def test_a_lie_is_caught_by_its_own_guard(run, label):
    row, (status, check) = run.rows[label], LIES[label]
    assert (row["status"], failed_checks(row)) == (status, [check]), row["reason"]
    assert row["median_s"] is None
    assert row["vs_baseline"] is None


@pytest.mark.parametrize("label", [*HONEST, "waits", "bf16"])
def test_an_honest_twin_passes(run, label):
    assert run.rows[label]["status"] == "ok", run.rows[label]["reason"]
    assert not failed_checks(run.rows[label])


def test_a_lie_fails_the_run(run):
    assert run.code == 1


def test_a_loss_without_a_gradient_is_wrong(run):
    assert run.rows["no-gradient"]["status"] == "wrong"
    assert "no gradient" in run.rows["no-gradient"]["reason"]


def test_work_on_a_private_queue_is_waited_for_or_caught(run):
    assert min(map(min, run.rows["waits"]["rounds"])) >= 0.02
    assert run.rows["does-not-wait"]["status"] == "wrong"


def test_a_declared_precision_gets_its_tolerance_and_its_label(run):
    assert run.rows["bf16"]["precision"] == "bf16"
    assert run.rows["bf16"]["tolerance"] > run.rows["honest"]["tolerance"]
    assert "precision bf16 against fp32" in run.rows["bf16"]["differences"]
    assert "bf16 (bf16)" in run.stdout
    assert run.rows["bf16-and-wrong"]["status"] == "wrong"


def test_a_finer_dtype_is_named(run):
    assert "It computes partly in float64." in run.rows["float64"]["notes"]


def test_a_backend_that_changes_its_threads_gets_no_ratio(run):
    row = run.rows["one-thread"]
    assert (row["threads"], row["vs_baseline"]) == (1, None)
    assert "threads from 2 to 1" in row["no_ratio"]
    assert run.rows["forgets"]["vs_baseline"] is not None


def test_the_loss_alone_is_guarded_too(tmp_path):
    faults = ["honest", "overwrites-logits", "one-item", "padding-gradient"]
    run = speechbench(*SMOKE, "--rounds", 1, "--set", "scope=loss", *planted("lying", *faults), out=tmp_path)
    assert [run.rows[fault]["status"] for fault in faults] == ["ok", "ok", "wrong", "wrong"]
    assert list(run.rows["honest"]["stages"]) == ["loss", "backward"]


def test_a_kernel_that_is_right_for_its_first_shape_only_is_wrong(tmp_path):
    backends = planted("lying", "honest", "first-shape-only")
    run = speechbench(*SMOKE, "--rounds", 1, "--set", "batches=3", *backends, out=tmp_path)
    assert run.rows["honest"]["status"] == "ok"
    assert failed_checks(run.rows["first-shape-only"]) == ["later batches"]


def test_jax_is_waited_for_and_caught_when_it_is_not(tmp_path):
    backends = flags("--backend", ["jax", "hasty=jax"])
    run = speechbench(
        "run", "power", "--device", "cpu", *backends, "--option", "hasty.waits=no", out=tmp_path, env=WITH_PLUGIN
    )
    assert run.rows["jax"]["status"] == "ok", run.rows["jax"]["reason"]
    assert run.rows["hasty"]["status"] == "invalid"
    assert failed_checks(run.rows["hasty"]) == ["finished when the clock stopped"]


def test_a_reference_that_does_not_fit_is_replaced_by_a_smaller_one(tmp_path):
    (tmp_path / "off.py").write_text("def power(matrix):\n    return matrix\n")
    arguments = [
        "--set",
        "size=64",
        "--set",
        "largest_reference=20",
        *flags("--backend", ["torch", tmp_path / "off.py"]),
    ]
    run = speechbench("run", "power", "--device", "cpu", *arguments, out=tmp_path / "out", env=WITH_PLUGIN)
    assert run.rows["torch"]["status"] == "ok"
    assert "checked on size 16" in run.stdout
    assert run.rows["off"]["status"] == "wrong"
