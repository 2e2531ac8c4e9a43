"""The published benchmark of RNN-T losses: its protocol beside ours, and what its quirks cost."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from speechbench import UsageError
from speechbench.experiment import Experiment, Plan, PublishedRow, file_stem, load_suite
from speechbench.report.toolkit import cells
from speechbench.results.model import Comparison, Exhibit, Outcome, Reproduction, Results

from ..rnnt.batching import Shape, fixed_size_batches, lattice_cells, padding_waste, sorted_batches, spread
from ..rnnt.shapes import load_shapes
from .common import measured, row_of, run_script
from .transducer_memory import account_for_memory

REPORTED = (
    "One script for each RNN-T loss, under a profiler's schedule on a V100: "
    "at batches of 30, torchaudio took 544 ms and "
    "18,922 MiB, optimized_transducer 377 ms and k2's pruned loss 63 ms "
    "(csukuangfj/transducer-loss-benchmarking, 2022)."
)
#: Our backends, with the published rows that they stand for. The first that is here must pad.
_PUBLISHED_AS = {
    "torchaudio": "torchaudio",
    "optimized-transducer": "optimized_transducer",
    "fast-rnnt-pruned": "k2 pruned (approximate)",
    "k2": "k2",
    "warprnnt-numba": "warprnnt_numba",
    "warp-rnnt": "warp-rnnt",
    "speechbrain": "SpeechBrain",
}
_SORTED_BATCHES = 4
_FULL_FRAMES = 10_000


class _Size(NamedTuple):
    shapes: str
    batch_size: int
    max_frames: int
    #: Of the schedule's waiting and its warm-up. Twice as many steps are recorded.
    steps: int
    backends: int
    rounds: int


_SIZES = {
    "smoke": _Size("drawn-short", 2, 100, 1, 1, 2),
    "quick": _Size("drawn-short", 3, 1000, 10, 3, 2),
    "full": _Size("librispeech", 30, _FULL_FRAMES, 10, len(_PUBLISHED_AS), 3),
}


def reproduce(experiment: Experiment) -> tuple[Reproduction, list[Results]]:
    size, remarks = _SIZES[experiment.preset], []
    try:
        table = load_shapes(size.shapes)
    except UsageError as error:
        size, table = size._replace(shapes="drawn"), load_shapes("drawn")
        remarks.append(f"The shapes are drawn from LibriSpeech's statistics: {str(error).partition(' Give a')[0]}")
    schedule = {"wait": size.steps, "warmup": size.steps, "active": 2 * size.steps, "repeat": 2}
    batches = fixed_size_batches(table[: 8 * size.steps * size.batch_size], size.batch_size)
    plan = _plan(experiment, size, [b for step, b in enumerate(batches) if step % (4 * size.steps) >= 2 * size.steps])
    proper = experiment.run("rnnt", plan)
    measured(proper, plan.backends[0].label)

    protocol = {}
    for backend in plan.backends:
        if backend.named and row_of(proper, backend.label).status == "ok":
            quirks = {"project": False, "simple_loss_scale": 0.0} if "project" in backend.options else {}
            stem = str(experiment.folder.absolute() / "traces" / file_stem(backend.label))
            protocol[backend.label] = run_script(
                experiment,
                f"the published protocol for {backend.label}",
                "published_protocol:run_protocol",
                plan,
                backend.model_copy(update={"options": backend.options | quirks}),
                batches=batches,
                schedule=schedule,
                trace_stem=stem,
            )
    published = {row.name: row for row in load_suite("rnnt").published()[0].rows}
    sorting, on_sorting, sorted_figures = _sorting(experiment, plan, size, table)
    memory, on_memory, memory_figures = account_for_memory(
        experiment, plan, published["torchaudio"].peak_memory_mib or 0.0
    )
    outcome, verdict = _verdict(experiment, protocol, published)
    overheads = ", ".join(f"{_overhead(found):+.0%} for {label}" for label, found in protocol.items())
    drift = max(abs(found["plain_s"][1] / found["plain_s"][0] - 1) for found in protocol.values())
    on_profiler = f"The profiler changes a step by {overheads}. Without it, two passes differed by up to {drift:.0%}."
    reproduction = Reproduction(
        name="transducer-loss",
        reported=REPORTED,
        exhibits=[
            _times(size, protocol, proper, published),
            *(_top(*each) for each in protocol.items()),
            sorting,
            memory,
        ],
        outcome=outcome,
        conclusion=[verdict, on_profiler, on_sorting, on_memory, *remarks],
        measured={"protocol": protocol, "sorting": sorted_figures, "memory": memory_figures},
    )
    return reproduction, [proper]


def _plan(experiment: Experiment, size: _Size, recorded: Sequence[Sequence[Shape]]) -> Plan:
    """Our protocol, on the batches that the published one records."""
    wanted = [
        name for name in list(_PUBLISHED_AS)[: size.backends] if name != "warprnnt-numba" or experiment.device != "cpu"
    ]
    arms = experiment.plan("rnnt", backends=wanted).backends
    here = [
        backend.name
        for backend in arms
        if backend.named and not (backend.refusal or experiment.hosts.import_error(backend.python, backend.source))
    ]
    settings = [f"shapes={size.shapes}", f"batch_size={size.batch_size}", f"batches={len(recorded)}"]
    plan = experiment.plan(
        "rnnt", backends=here if "torchaudio" in here else ["torch", *here], settings=settings, rounds=size.rounds
    )
    plan.cases[0].name, plan.cases[0].data, plan.published = "the recorded batches", {"batches": recorded}, []
    plan.preset = plan.cases[0].name
    return plan


def _overhead(found: Mapping[str, Any]) -> float:
    return float(found["profiled_s"] / statistics.fmean(found["plain_s"]) - 1)


def _verdict(
    experiment: Experiment, protocol: Mapping[str, Any], published: Mapping[str, PublishedRow]
) -> tuple[Outcome, str]:
    labels = [label for label in protocol if label in _PUBLISHED_AS]
    ours = sorted(labels, key=lambda label: protocol[label]["profiled_s"])
    theirs = sorted(labels, key=lambda label: published[_PUBLISHED_AS[label]].step_s)
    order = f"By the published protocol the order here is {' < '.join(ours)}; published: {' < '.join(theirs)}."
    order = order if len(labels) > 1 else "No order can be compared: fewer than two of its losses ran (make peers)."
    if not experiment.device.startswith("cuda"):
        return (
            "needs hardware that is absent",
            f"The published times are of CUDA kernels, and this is {experiment.device}. {order}",
        )
    return "reproduced" if ours == theirs and len(labels) > 1 else "not reproduced here", order


def _times(size: _Size, protocol: Mapping[str, Any], proper: Results, published: Mapping[str, PublishedRow]) -> Exhibit:
    rows = []
    for label, found in protocol.items():
        theirs, row = published.get(_PUBLISHED_AS.get(label, "")), measured(proper, label)
        times = (theirs.step_s if theirs else None, found["profiled_s"], statistics.fmean(found["plain_s"]))
        rows.append(
            [
                cells.backend_title(row, "fp32"),
                *map(cells.seconds, times),
                f"{_overhead(found):+.0%}",
                cells.seconds(row.median_s),
            ]
        )
    return Exhibit(
        title="A step, by the published protocol and by ours",
        header=["loss", "published, V100", "its protocol, here", "without the profiler", "the profiler adds", "ours"],
        rows=rows,
        caption=f"Published: batches of 30 at full length. Here: batches of {size.batch_size} from {size.shapes}. Its "
        "protocol also times the making of inputs, checks no loss, and gives the pruned loss no projections and no "
        "gradient of the simple loss. Its traces are in traces/.",
    )


def _top(label: str, found: Mapping[str, Any]) -> Exhibit:
    return Exhibit(
        title=f"Top 8 operators of {label}, as published",
        header=["operator", "called from", "calls", "self time"],
        rows=[[name, caller, f"{calls:g}", cells.seconds(seconds)] for name, caller, calls, seconds in found["top"]],
        name_columns=2,
        caption="A step of the last cycle, by "
        f"{'device' if found['by_device'] else 'CPU'} time, grouped by 10 stack frames.",
    )


def _sorting(
    experiment: Experiment, plan: Plan, size: _Size, table: Sequence[Shape]
) -> tuple[Exhibit, str, dict[str, Any]]:
    def both_ways(shapes: Sequence[Shape], max_frames: int) -> dict[str, Any]:
        apart = list(zip(*(sorted(column, reverse=True) for column in zip(*shapes))))
        return {"together": sorted_batches(shapes, max_frames), "separately": sorted_batches(apart, max_frames)}

    whole = both_ways(table if size.max_frames == _FULL_FRAMES else load_shapes("drawn"), _FULL_FRAMES)
    timed = {name: spread(batches, _SORTED_BATCHES) for name, batches in both_ways(table, size.max_frames).items()}
    found = run_script(experiment, "sorted batches", "published_protocol:time_sortings", plan, sortings=timed, rounds=3)
    rows = [
        [
            name,
            published,
            f"{padding_waste(whole[name]):.2%}",
            f"{padding_waste(timed[name]):.1%}",
            cells.seconds(found["step_s"][name]),
            cells.seconds(found["step_s"][name] * _SORTED_BATCHES / sum(map(lattice_cells, timed[name]))),
        ]
        for name, published in (("together", "25.7%"), ("separately", "0.08%"))
    ]
    exhibit = Exhibit(
        title="Sorted batches, with T and U sorted together and separately",
        header=["sorted", "real table: padding", "here, at 10,000 frames", "in the timed batches", "a step", "a cell"],
        rows=rows,
        caption=f"{plan.backends[0].label}, on {_SORTED_BATCHES} batches of "
        f"{size.max_frames:,} frames spread over the list.",
    )
    ratio = Comparison(**found["speedup"])
    conclusion = (
        f"Sorting T and U separately shows {rows[1][2]} padding where there is {rows[0][2]}. On the timed batches that "
        f"is a speed-up of {cells.speedup(ratio)}, {ratio.verdict}."
    )
    return exhibit, conclusion, {**found, "padding": {name: padding_waste(each) for name, each in whole.items()}}
