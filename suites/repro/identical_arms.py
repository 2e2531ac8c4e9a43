"""A sweep found no difference between two arms, because they were one object."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from speechbench.experiment import Experiment, titled
from speechbench.io import write_atomically
from speechbench.report.toolkit import cells, plot_style, quantile_metrics
from speechbench.results.model import Exhibit, Reproduction, Results, Row

from .common import choose_compiler, measured, ratio_of, run_script

REPORTED = (
    'A sweep over 10 to 50 steps of a pipeline, "compiled" against "not compiled", with the median and the 20% and 80% '
    "quantiles, gave 230.7 against 230.2 ms, and so on. The plot and the "
    "HTML that Triton's perf_report saved were blank."
)
_LABELS = ("not compiled", "compiled")
_PLOT = "sweep.png"
_SHARED_ROUNDS = 6


def reproduce(experiment: Experiment) -> tuple[Reproduction, list[Results]]:
    compiler, which = choose_compiler(experiment, experiment.plan("sampler"), wants_hidet=False)
    plan = experiment.plan(
        "sampler", preset=experiment.preset, backends=[f"{_LABELS[0]}=torch", f"{_LABELS[1]}=compile:{compiler}"]
    )
    steps = [case.params["steps"] for case in plan.cases]
    # Every case compiles the same denoiser, so one cache serves them all. That leaves no cold start to report.
    with tempfile.TemporaryDirectory(prefix="speechbench-", ignore_cleanup_errors=True) as cache:
        for backend in plan.backends:
            backend.env = {"TORCHINDUCTOR_CACHE_DIR": cache}
        arguments = {"compiler": compiler, "steps": steps, "rounds": _SHARED_ROUNDS}
        stored = run_script(experiment, "one object", "shared_pipeline:sweep_one_object", plan, None, **arguments)
        isolated = experiment.run("isolated arms", plan)
    shared = titled(Results.model_validate(stored), "one object")
    for backend in isolated.plan.backends:
        backend.env = {}
    lines = {
        results.plan.suite: [[measured(results, label, case.name) for label in _LABELS] for case in results.plan.cases]
        for results in (shared, isolated)
    }
    for row in isolated.results:
        row.compilation = None
        row.metrics |= quantile_metrics(row.rounds)
    _save_plot(lines, experiment.folder / _PLOT)

    rows = [
        [title, str(pair[0].params["steps"]), *map(_with_quantiles, pair), ratio_of(pair[1])]
        for title, pairs in lines.items()
        for pair in pairs
    ]
    exhibit = Exhibit(
        title="The sweep, with a shared object and with isolated arms",
        header=["arms", "steps", *(f"{label} (20%–80%)" for label in _LABELS), "speed-up (95%)"],
        rows=[["reported", "first", "230.2 ms", "230.7 ms", "1.00×"], *rows],
        caption=f"Quantiles are of all samples. results.csv holds them, and {_PLOT} draws them. {which}",
    )
    one, apart = lines.values()
    is_same = all(pair[0].compiled_graphs and pair[0].compiled_graphs == pair[1].compiled_graphs for pair in one)
    conclusion = [
        "With one object, the two arms execute "
        f"{'the same' if is_same else 'different'} compiled graphs, and {_range(one)}.",
        f"With each backend in processes of its own, {_range(apart)}.",
        which,
    ]
    reproduction = Reproduction(
        name="identical-arms",
        reported=REPORTED,
        exhibits=[exhibit],
        outcome="reproduced" if is_same and 2 * _differing(one) < len(one) else "not reproduced here",
        conclusion=conclusion,
    )
    return reproduction, [isolated, shared]


def _with_quantiles(row: Row) -> str:
    low, high = (cells.seconds(row.metrics[f"quantile_{share}_s"]) for share in (20, 80))
    return f"{cells.seconds(row.median_s)} ({low} – {high})"


def _differing(pairs: Sequence[Sequence[Row]]) -> int:
    return sum(row.vs_baseline is not None and row.vs_baseline.verdict in ("faster", "slower") for _, row in pairs)


def _range(pairs: Sequence[Sequence[Row]]) -> str:
    ratios = [row.vs_baseline.speedup if row.vs_baseline else row.rough_speedup or 1.0 for _, row in pairs]
    return (
        f"the speed-ups are {cells.ratio(min(ratios))}× to {cells.ratio(max(ratios))}×; "
        f"{_differing(pairs)} of {len(pairs)} are shown to be a difference"
    )


def _save_plot(lines: dict[str, list[list[Row]]], file: Path) -> None:
    with plot_style():
        figure = Figure(figsize=(10.5, 4.2), layout="constrained")
        for axes, (title, pairs) in zip(figure.subplots(1, len(lines), sharey=True), lines.items()):
            for label, rows in zip(_LABELS, zip(*pairs)):
                steps = [row.params["steps"] for row in rows]
                axes.plot(steps, [1e3 * row.median_s for row in rows], "o-", label=label)
                bounds = ([1e3 * row.metrics[f"quantile_{share}_s"] for row in rows] for share in (20, 80))
                axes.fill_between(steps, *bounds, alpha=0.2)
            axes.set(title=title, xlabel="steps", ylabel="ms: median, and 20% to 80%", xticks=steps)
            axes.grid(alpha=0.3)
            axes.legend(frameon=False)
        axes.set_ylim(bottom=0)
        image = io.BytesIO()
        figure.savefig(image, format="png")
    write_atomically(file, image.getvalue())
