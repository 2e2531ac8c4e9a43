import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import speechbench
from speechbench.results.storage import load_results

QUICK = {"rounds": 3, "seconds": 0.02}


def test_importing_speechbench_imports_no_torch():
    subprocess.run([sys.executable, "-c", "import sys, speechbench; assert 'torch' not in sys.modules"], check=True)


def test_a_sweep_gives_ratios_stages_plots_and_the_usual_files(tmp_path):
    def pipeline(factor):
        def run(steps):
            with speechbench.stage("sleep"):
                time.sleep(factor * steps * 1e-3)

        return run

    found = speechbench.compare({"long": pipeline(10), "short": pipeline(1)}, sweep={"steps": [2, 4]}, **QUICK)
    row = found.row("short", steps=4)
    assert row.median_s >= row.metrics["quantile_20_s"] >= 0.004
    assert row.vs_baseline.speedup > 1
    assert row.stages["sleep"] >= 0.004
    assert "share one process" in str(found)
    assert len(found.plots()["Sweep over steps"].axes[0].lines) == 2
    assert "&lt;svg" in found._repr_html_()
    found.save(tmp_path)
    assert load_results(tmp_path).results[3].median_s == row.median_s
    with pytest.raises(speechbench.UsageError, match="earlier run"):
        found.save(tmp_path)


def test_generators_futures_and_a_queue_of_ones_own_are_waited_for():
    pool = ThreadPoolExecutor(1)
    lazy = {"generator": lambda: (time.sleep(0.005) for _ in "x"), "future": lambda: pool.submit(time.sleep, 0.005)}
    rows = speechbench.compare(lazy, **QUICK).rows
    queued = speechbench.measure(
        lambda: pool.submit(time.sleep, 0.005) and None, synchronize=lambda: pool.submit(int).result(), **QUICK
    )
    assert min(queued.median_s, *(row.median_s for row in rows)) >= 0.005


def test_jax_is_waited_for_even_if_its_result_is_dropped():
    program = """
import jax, speechbench
x, f = jax.numpy.ones((700, 700)), jax.jit(lambda x: x @ x @ x)
def dropped():
    f(x)
arms = {"waits": lambda: f(x).block_until_ready(), "returns": lambda: f(x), "drops": dropped}
print(*(row.vs_baseline.speedup for row in speechbench.compare(arms, rounds=3, seconds=0.05).rows[1:]))
"""
    speedups = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stdout.split()
    assert [float(each) < 10 for each in speedups] == [True, True]  # Without a wait it is hundreds.


def test_answers_are_compared_and_a_tolerance_makes_a_difference_wrong():
    arms = {"right": torch.sin, "same": lambda x: x.sin(), "off": lambda x: x.sin() * 1.01}
    noted = speechbench.compare(arms, inputs=(torch.ones(8),), **QUICK)
    assert [bool(row.notes) for row in noted.rows] == [False, False, True]
    judged = speechbench.compare(arms, inputs=lambda: torch.ones(8), tolerance=1e-4, **QUICK)
    assert [(row.status, bool(row.median_s)) for row in judged.rows] == [("ok", True), ("ok", True), ("wrong", False)]


def test_a_size_that_runs_out_of_memory_is_a_row_and_any_other_error_is_raised():
    found = speechbench.measure(lambda size: bytearray(size) and None, sweep={"size": [8, 2**60]}, **QUICK)
    assert [row.status for row in found.rows] == ["ok", "oom"]
    with pytest.raises(ZeroDivisionError):
        speechbench.measure(lambda: 1 / 0)
    with pytest.raises(speechbench.UsageError, match="not their results"):
        speechbench.compare({"called": torch.ones(1)})


class Model(torch.nn.Module):
    def forward(self, x):
        return x.sin() + 1

    def generate(self, x):
        return self(x)


@pytest.fixture
def x():
    yield torch.ones(4)
    torch.compiler.reset()


def test_arms_that_run_the_same_compiled_code_are_warned_of_even_if_it_was_compiled_before(x):
    model = Model()
    model.compile(backend="eager")
    model(x)
    with pytest.warns(UserWarning, match="eager and compiled run the same compiled code"):
        speechbench.compare({"eager": lambda: model(x), "compiled": lambda: model(x)}, **QUICK)


@pytest.mark.filterwarnings("error:.*compile")
def test_a_model_beside_its_compiled_self_is_not(x):
    model = Model()
    found = speechbench.compare(
        {"not compiled": model, "compiled": torch.compile(model, backend="eager")}, inputs=(x,), **QUICK
    )
    assert [len(row.compiled_graphs) for row in found.rows] == [0, 1]


def test_one_object_and_a_compiled_arm_that_runs_no_graph_are_warned_of(x):
    model = Model()
    arms = {"a": model, "b": model, "compiled": torch.compile(model, backend="eager").generate}
    with pytest.warns(UserWarning) as caught:
        speechbench.compare(arms, inputs=(x,), **QUICK)
    assert [str(each.message)[:26] for each in caught] == ["a and b are the same objec", "compiled executes no graph"]


def test_compiling_while_timed_is_invalid(x):
    compiled = torch.compile(Model(), backend="eager", dynamic=False)

    def changing_shape():
        time.sleep(0.005)
        is_timed = any(frame.f_code.co_name == "take_turn" for frame in stack(sys._getframe()))
        return compiled(x[:2] if is_timed else x)

    def stack(frame):
        return [frame, *stack(frame.f_back)] if frame else []

    row = speechbench.measure(changing_shape, **QUICK).row()
    assert (row.status, row.median_s) == ("invalid", None)


def test_a_sweep_that_passes_the_recompile_limit_is_warned_of(x):
    compiled = torch.compile(Model(), backend="eager", dynamic=False)
    with torch._dynamo.config.patch(recompile_limit=1), pytest.warns(UserWarning, match="eagerly in some cases"):
        speechbench.measure(compiled, sweep={"size": [2, 3]}, inputs=lambda size: x[:size], **QUICK)


def test_one_function_that_runs_out_of_memory_leaves_the_others_taking_turns():
    rounds = []

    def make_inputs():
        rounds.append(len(rounds))
        return ()

    def fails_in_the_second_round():
        if len(rounds) == 3:
            raise MemoryError

    functions = {"a": lambda: None, "b": lambda: None, "c": fails_in_the_second_round}
    found = speechbench.compare(functions, inputs=make_inputs, **QUICK)
    assert [(row.status, row.back_to_back_rounds) for row in found.rows] == [("ok", 0), ("ok", 0), ("oom", 0)]


def test_inputs_that_do_not_fit_are_tried_once_and_end_every_row_of_their_case():
    failures = [MemoryError()]

    def make_inputs():
        if failures:
            raise failures.pop()
        return ()

    found = speechbench.compare({"a": lambda: 1.0, "b": lambda: 2.0}, inputs=make_inputs, tolerance=1e-3, **QUICK)
    assert [row.status for row in found.rows] == ["oom", "oom"]


def test_a_wrong_function_keeps_what_its_inspection_measured_and_gets_no_time():
    row = speechbench.compare({"a": lambda: 1.0, "b": lambda: 2.0}, tolerance=1e-3, **QUICK)["b"]
    assert (row.status, row.error, row.rounds) == ("wrong", 1.0, [])
    assert row.first_call_s > 0


def test_labels_that_read_the_same_are_refused():
    with pytest.raises(speechbench.UsageError, match="two functions would both be called '1'"):
        speechbench.compare({1: lambda: None, "1": lambda: None})
