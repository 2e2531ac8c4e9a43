"""Wrapping a model in torch.compile and calling its `generate` gains nothing."""

from __future__ import annotations

import re

from speechbench.experiment import BackendEntry, Experiment, Parameter, titled
from speechbench.report.toolkit import cells, operator_seconds
from speechbench.results.model import Exhibit, Reproduction, Results, Row

from .common import SCRIPTS, choose_compiler, is_faster, measured, ratio_of, row_of, run_script

REPORTED = (
    "WhisperSpeech's two transformers were wrapped in torch.compile with hidet, and run through generate() on a small "
    "GPU. There was no error, and no gain (hidet-org/hidet#368)."
)
#: Size, seconds of speech, and rounds.
_SIZES = {"smoke": ("micro", 0.2, 2), "quick": ("tiny", 0.4, 3), "full": ("small", 10, 6)}
_OPERATORS = 12
_GENERATORS = BackendEntry(
    module=f"{SCRIPTS}.generators",
    options={"compile": Parameter(type="str", default="nothing"), "compiler": Parameter(type="str")},
)


def reproduce(experiment: Experiment) -> tuple[Reproduction, list[Results]]:
    size, seconds, rounds = _SIZES[experiment.preset]
    plan = experiment.plan(
        "tts",
        {"generators": _GENERATORS},
        settings=[f"size={size}", f"seconds={seconds}"],
        backends=[f"{label}=generators" for label in ("eager", "compiled-model", "compiled-step")],
        options=["compiled-model.compile=model", "compiled-step.compile=step"],
        rounds=rounds,
        profile=True,
        timeout=3600,
    )
    compiler, which = choose_compiler(experiment, plan, wants_hidet=True)
    for backend in plan.backends:
        backend.options["compiler"] = compiler
    found = run_script(
        experiment, "wrapped models", "generators:time_wrapped_models", plan, compiler=compiler, rounds=plan.rounds
    )
    as_reported = titled(Results.model_validate(found["results"]), "tts as reported")
    proper = experiment.run("tts", plan)

    plain, wrapped = (measured(as_reported, row.backend) for row in as_reported.results)
    eager, step, guarded = (
        measured(proper, "eager"),
        measured(proper, "compiled-step"),
        row_of(proper, "compiled-model"),
    )
    executions = str(step.compilation.executions if step.compilation else 0)
    times = Exhibit(
        title="generate(), with and without the compiler",
        header=["measurement", "what is compiled", "compiled graphs executed", "eager", "compiled", "speed-up (95%)"],
        rows=[
            ["reported", "the models", "unknown", "not given", "not given", "none"],
            ["as reported, here", "the models", str(found["executions"]), *_times(plain, wrapped), ratio_of(wrapped)],
            ["as it should be", "their steps", executions, *_times(eager, step), ratio_of(step)],
        ],
        name_columns=2,
        caption=f"{which} For the steps, the executions are those of one generation.",
    )
    is_reproduced = found["executions"] == 0 and not is_faster(wrapped)
    cold = cells.seconds(step.compilation.cold_s if step.compilation else None)
    conclusion = [
        f"The wrapped models' generate executed {found['executions']} compiled graphs, and its speed-up is "
        f"{ratio_of(wrapped)}. torch.compile takes a module's forward; generate belongs to the original module.",
        f"As a backend of speechbench, the same code is {guarded.status}. {guarded.reason or ''}",
        f"The compiled steps do run: {executions} graph executions in a generation. Their "
        f"speed-up is {ratio_of(step)}, after a cold start of {cold}.",
        which,
    ]
    reproduction = Reproduction(
        name="compile-no-speedup",
        reported=REPORTED,
        exhibits=[times, _operators(eager, step)],
        outcome="reproduced" if is_reproduced else "not reproduced here",
        conclusion=conclusion,
        measured={"compiler": compiler, "executions_as_reported": found["executions"]},
    )
    return reproduction, [proper, as_reported]


def _times(*rows: Row) -> list[str]:
    return [cells.seconds(row.median_s) for row in rows]


def _signed(seconds: float) -> str:
    return f"+{cells.seconds(seconds)}" if seconds > 0 else cells.seconds(seconds)


def _operators(eager: Row, compiled: Row) -> Exhibit:
    sides = [operator_seconds(row.profile) if row.profile else {} for row in (eager, compiled)]
    pairs = {name: [side.get(name, (0.0, 0.0)) for side in sides] for name in {*sides[0], *sides[1]}}
    rows = [
        [
            re.sub(r"## Call CompiledFxGraph (\w{6})\w* ##", r"generated code, graph \1", name),
            *(cell for s, n in pairs[name] for cell in ((f"{n:g}", cells.seconds(s)) if n else (cells.NOTHING,) * 2)),
            _signed(pairs[name][1][0] - pairs[name][0][0]),
        ]
        for name in sorted(pairs, key=lambda name: -max(seconds for seconds, _ in pairs[name]))[:_OPERATORS]
    ]
    return Exhibit(
        title="Operator by operator",
        header=["operator", "eager calls", "eager", "compiled calls", "compiled", "change"],
        rows=rows,
        caption="Self times under the profiler, for one generation. On a CPU, "
        "generated kernels count as their graph's own time.",
    )
