"""Why one row is slower than another: the suspects, ranked by the part of the gap that each accounts for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..results.model import Environment, Profile, Row
from ..units import format_seconds, format_size
from .warnings import SWAPPED_BYTES

# A smaller part of the gap is noise.
_NOTABLE_SHARE = 0.05
_MOST_OPERATORS = 5
# Dispatching an operator from Python, or launching a kernel, takes some microseconds.
_LAUNCH_BOUND_S = 2e-5
_DISPATCH_S = 2e-6
_BUSY_DEVICE = 0.5
_COMPUTE_BOUND_SHARE = 0.5
_MOSTLY_EAGER = 0.5
_FALL_BACK = re.compile(
    r"f[ae]ll back|partly on the CPU|left other graphs|in software|pass through the host|could not be"
)


@dataclass(frozen=True)
class Cause:
    kind: str
    evidence: str
    #: Of each step. None for what has no price in a step, or none that is known.
    seconds: float | None = None
    #: The evidence is against it.
    is_cleared: bool = False


def explain(slow: Row, fast: Row, environment: Environment) -> list[Cause]:
    """Both are `ok`. The causes overlap: an operator lies in a stage, and fewer threads slow both."""
    gap = (slow.median_s or 0.0) - (fast.median_s or 0.0)
    causes = [
        *_stages(slow, fast, gap),
        *_operators(slow, fast, gap),
        *_threads(slow, fast, environment, gap),
        *_fall_backs(slow),
        *_bound(slow, fast),
        *_first_call(slow, fast),
        *_swapping(slow, environment),
    ]
    return sorted(causes, key=lambda cause: (cause.is_cleared, -(cause.seconds or 0.0)))


def stage_seconds(row: Row) -> dict[str, float]:
    """Each stage's share of the stage pass, applied to the undisturbed time."""
    whole = max(row.staged_step_s or 0.0, sum(row.stages.values()))
    return {name: seconds / whole * (row.median_s or 0.0) for name, seconds in row.stages.items() if whole}


def _stages(slow: Row, fast: Row, gap: float) -> Iterator[Cause]:
    own, theirs = stage_seconds(slow), stage_seconds(fast)
    if not (own and theirs):
        return
    pairs = {name: (own[name], theirs[name]) for name in own if name in theirs}
    if apart := [name for name in (*own, *theirs) if name not in pairs]:  # They divide this work differently.
        pairs[" + ".join(apart)] = (sum(own.get(name, 0.0) for name in apart), sum(theirs.get(n, 0.0) for n in apart))
    pairs["outside all stages"] = (
        (slow.median_s or 0) - sum(own.values()),
        (fast.median_s or 0) - sum(theirs.values()),
    )
    for name, (seconds, other) in pairs.items():
        if seconds - other > _NOTABLE_SHARE * gap:
            yield Cause("stage", f"{name}: {_against(seconds, max(other, 0.0))}", seconds - other)


def operator_seconds(profile: Profile) -> dict[str, tuple[float, float]]:
    """Each operator's time and calls in a step."""
    on_device = profile.sorted_by == "device"
    return {each.name: ((each.device_s or 0.0) if on_device else each.cpu_s, each.calls) for each in profile.operators}


def _operators(slow: Row, fast: Row, gap: float) -> Iterator[Cause]:
    if not (slow.profile and fast.profile and slow.profile.operators and fast.profile.operators):
        yield Cause("operators", "Unknown: run both with --profile.", is_cleared=True)
        return
    own, theirs = _without_overhead(slow, slow.profile), _without_overhead(fast, fast.profile)
    excess = {name: seconds - theirs.get(name, (0.0, 0.0))[0] for name, (seconds, _) in own.items()}
    for name in sorted(excess, key=lambda name: -excess[name])[:_MOST_OPERATORS]:
        if excess[name] > _NOTABLE_SHARE * gap:
            other = f"{format_seconds(theirs[name][0])} in {theirs[name][1]:g}" if name in theirs else "none"
            evidence = f"{name}: {format_seconds(own[name][0])} in {own[name][1]:g} calls, against {other}"
            yield Cause("operator", evidence, excess[name])


def _without_overhead(row: Row, profile: Profile) -> dict[str, tuple[float, float]]:
    """The profiler slows the host down, and not the kernels."""
    operators = operator_seconds(profile)
    total = sum(seconds for seconds, _ in operators.values())
    scale = (row.median_s or 0.0) / total if profile.sorted_by == "cpu" and total else 1.0
    return {name: (seconds * scale, calls) for name, (seconds, calls) in operators.items()}


def _bound(slow: Row, fast: Row) -> Iterator[Cause]:
    step_s, share = slow.median_s or 0.0, slow.metrics.get("share_of_ceiling")
    calls, other_calls = (
        sum(each.calls for each in row.profile.operators) if row.profile else 0 for row in (slow, fast)
    )
    counted = f"{calls:,.0f} operator calls a step, of {format_seconds(step_s / (calls or 1))} each"
    counted += f", against {other_calls:,.0f}" * bool(other_calls)
    if slow.profile and slow.profile.sorted_by == "device" and calls:
        busy_s, other_busy_s = (
            sum(each.device_s or 0.0 for each in row.profile.operators) if row.profile else 0.0 for row in (slow, fast)
        )
        evidence = f"Its device is busy for {min(busy_s / step_s, 1):.0%} of the step; {counted}"
        idle_s = step_s - busy_s - (max((fast.median_s or 0.0) - other_busy_s, 0.0) if other_busy_s else 0.0)
        is_idle = busy_s < _BUSY_DEVICE * step_s
        yield Cause(
            "launch-bound" if is_idle else "compute-bound", evidence, idle_s if is_idle and idle_s > 0 else None
        )
    elif calls and step_s / calls < _LAUNCH_BOUND_S:
        yield Cause("launch-bound", counted, max(calls - other_calls, 0) * _DISPATCH_S or None)
    elif share is not None and share > _COMPUTE_BOUND_SHARE:
        yield Cause("compute-bound", f"It reaches {share:.0%} of the machine's ceiling, so only less work would help")
    elif calls:
        reach = "" if share is None else f". Yet it reaches only {share:.0%} of the machine's ceiling"
        yield Cause("compute-bound", f"Its time is inside operators, and not between them: {counted}{reach}")
    else:
        reach = "" if share is None else f" It reaches {share:.0%} of the machine's ceiling."
        yield Cause("launch- or compute-bound", f"Unknown without --profile.{reach}", is_cleared=True)


def _threads(slow: Row, fast: Row, environment: Environment, gap: float) -> Iterator[Cause]:
    if not (slow.threads and fast.threads) or slow.device != "cpu":
        return
    cpus = min(environment.usable_cpus or slow.threads, environment.cpu_quota or slow.threads)
    if slow.threads < fast.threads:
        most = min(gap, (slow.median_s or 0.0) * (1 - slow.threads / fast.threads))
        yield Cause("threads", f"It had {slow.threads} against {fast.threads}; this is the most that could cost", most)
    elif slow.threads > max(cpus, 1):
        yield Cause("threads", f"Its {slow.threads} threads share {cpus:g} CPUs")
    else:
        yield Cause("threads", f"It had {slow.threads} against {fast.threads}.", is_cleared=True)


def _fall_backs(slow: Row) -> Iterator[Cause]:
    found = [Cause("fall-back", note) for note in slow.notes if _FALL_BACK.search(note)]
    if (compiled := slow.compilation) and ((compiled.eager_share or 0) > _MOSTLY_EAGER or compiled.graph_breaks):
        share = "An unknown share" if compiled.eager_share is None else f"{compiled.eager_share:.0%}"
        breaks = f"; it has {compiled.graph_breaks} graph breaks" * bool(compiled.graph_breaks)
        found.append(Cause("fall-back", f"{share} of its step is still in torch's own operators{breaks}"))
    yield from found or [Cause("fall-backs", "None was observed.", is_cleared=True)]


def _first_call(slow: Row, fast: Row) -> Iterator[Cause]:
    if slow.first_call_s is None or fast.first_call_s is None:
        return
    own, other = (max((row.load_s or 0) + (row.first_call_s or 0) - (row.median_s or 0), 0.0) for row in (slow, fast))
    steps = (own - other) / (slow.median_s or 1.0)
    evidence = f"Loading and the first call add {_against(own, other)}"
    if steps > 1:
        yield Cause("first call", f"{evidence}. That is paid once, is worth {steps:,.0f} steps, and is not in the time")
    else:
        yield Cause("first call", f"{evidence}.", is_cleared=True)


def _swapping(slow: Row, environment: Environment) -> Iterator[Cause]:
    swapped = environment.conditions.swapped_bytes
    if swapped > SWAPPED_BYTES:
        peak = f", and its step adds {format_size(slow.peak_memory_bytes)}" if slow.peak_memory_bytes else ""
        yield Cause("swapping", f"The machine swapped {format_size(swapped)} out during the run{peak}")
    else:
        yield Cause("swapping", f"{format_size(swapped)} went out during the run.", is_cleared=True)


def _against(seconds: float, other: float) -> str:
    return f"{format_seconds(seconds)} against {format_seconds(other)}"
