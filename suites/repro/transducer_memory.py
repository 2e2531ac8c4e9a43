"""The peak memory of the published benchmark's largest batch, beside the published figure."""

from __future__ import annotations

from typing import Any

from speechbench.experiment import Experiment, Failure, Plan, PlannedCase, free_memory, load_suite, peer_interpreter
from speechbench.results.model import Exhibit

from ..rnnt.shapes import load_shapes
from .common import run_script

# Batch 28 of the real table. An implementation that pads needs no more of it than that.
_ITEMS, _FRAMES, _LABELS = 30, 451, 120
_MIB = 2**20
#: The utterances of it that are run: in the suite's step, and in the published loop.
_RUN = {"smoke": (1, 1), "quick": (_ITEMS, 2), "full": (_ITEMS, _ITEMS)}
# To see beforehand what fits.
_MOST_TENSORS = (3.5, 6.5)


def account_for_memory(experiment: Experiment, plan: Plan, published_mib: float) -> tuple[Exhibit, str, dict[str, Any]]:
    """The table, the conclusion, and the figures. The plan's first backend pads."""
    params, label = plan.cases[0].params, plan.backends[0].label
    tensor_mib = _ITEMS * _FRAMES * (_LABELS + 1) * (params["dim"] + params["vocab"]) / 2 * 4 / _MIB
    (ours, our_items), (theirs, their_items) = (_peak_mib(experiment, plan, each, tensor_mib) for each in (False, True))

    def line(what: str, mib: float, how: str) -> list[str]:
        return [what, how, f"{mib:,.0f} MiB", f"{mib / tensor_mib:.1f}"]

    def how(items: int) -> str:
        return "measured" if items == _ITEMS else f"estimated: measured on {items} of {_ITEMS}"

    rows = [
        line("our step", ours, how(our_items)),
        line("+ the joiner's input and the logits, kept", theirs - ours, "the difference"),
        line("= the published loop, here", theirs, how(their_items)),
    ]
    conclusion = (
        f"On the largest published batch, {label} adds {ours:,.0f} MiB ({how(our_items)}), against the published "
        f"{published_mib:,.0f}: {ours / tensor_mib:.1f} lattice-sized tensors against {published_mib / tensor_mib:.1f}."
        f" The published loop keeps the joiner's input and the logits alive: {(theirs - ours) / tensor_mib:.1f} more."
    )
    figures = {"ours_mib": ours, "ours_items": our_items, "loop_mib": theirs, "loop_items": their_items}
    explained = theirs
    if older := _with_older_torch(experiment):
        explained, items = _peak_mib(experiment, older, True, tensor_mib)
        versions = f"torch {experiment.hosts.interpreter(older.backends[0].python).torch} and its torchaudio"
        rows.append(line(f"+ what {versions} hold besides", explained - theirs, "the difference"))
        rows.append(line("= the published loop, with those", explained, how(items)))
        conclusion += f" {versions}, which are nearer its date, hold {(explained - theirs) / tensor_mib:.1f} more."
        figures["older_loop_mib"] = explained
    rest = published_mib - explained
    rows += [
        line("+ not accounted for", rest, "the difference"),
        line("= published", published_mib, "V100, March 2022"),
    ]
    conclusion += f" That is {abs(rest):,.0f} MiB {'below' if rest > 0 else 'above'} the published figure."
    if older is None:
        conclusion += " `make peers` brings a torch of 2022, with which this is measured too."
    exhibit = Exhibit(
        title=f"Peak memory of {label} on one full-size batch ({_ITEMS} × {_FRAMES} × {_LABELS + 1})",
        header=["what", "how", "peak", "lattice-sized tensors"],
        rows=rows,
        name_columns=2,
        caption=f"One such tensor is {tensor_mib:,.0f} MiB, between the joiner's width and the vocabulary's.",
    )
    return exhibit, conclusion, figures


def _with_older_torch(experiment: Experiment) -> Plan | None:
    """torchaudio in the interpreter that k2 got, if there is one."""
    backends = load_suite("rnnt").backends
    python = peer_interpreter(backends["k2"])
    if python is None or experiment.hosts.import_error(python, backends["torchaudio"].module):
        return None
    return experiment.plan("rnnt", backends=[f"older=torchaudio@{python}"], options=["older.device=cpu"])


def _peak_mib(experiment: Experiment, plan: Plan, as_published: bool, tensor_mib: float) -> tuple[float, int]:
    """Scaled up from as many utterances as were run, which is the second value."""
    items = _RUN[experiment.preset][as_published]
    if plan.backends[0].device == "cpu":
        fitting = 0.9 * free_memory() / (_MOST_TENSORS[as_published] * tensor_mib * _MIB / _ITEMS)
        items = max(min(items, int(fitting)), 1)
    while True:
        others = [(min(t, _FRAMES), min(u, _LABELS)) for t, u in load_shapes("drawn")[: items - 1]]
        case = PlannedCase(
            name="largest", params=plan.cases[0].params, data={"batches": [[(_FRAMES, _LABELS), *others]]}
        )
        title = f"memory of {'the published loop' if as_published else 'our step'}"
        try:
            own = plan.model_copy(update={"cases": [case]})
            peak = run_script(experiment, title, "published_protocol:measure_memory", own, as_published=as_published)
        except Failure as failure:
            if failure.status != "oom" or items == 1:
                raise
            items //= 2
        else:
            if peak is None:
                raise Failure("invalid", f"The device {experiment.device} does not report its memory.")
            return peak / _MIB * _ITEMS / items, items
