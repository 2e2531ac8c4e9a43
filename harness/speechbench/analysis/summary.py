"""Everything in results.json that follows from the raw samples."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..plan.model import BackendConfig, Plan
from ..results.model import Ceiling, Results, Row
from .fairness import declared_differences, unfair_because
from .statistics import compare_paired, log_interval, process_medians, step_time
from .warnings import run_warnings

FAILING_STATUSES = ("wrong", "invalid", "crashed", "timeout")
# Beyond this the ceiling is none: it was measured at a busy moment, or the step's data stays in the cache.
_IMPOSSIBLE_SHARE = 1.5


def summarised(results: Results) -> Results:
    """A copy with times, rates, ratios and warnings filled in from the samples."""
    copy = results.model_copy(deep=True)
    summarise(copy)
    return copy


def summarise(results: Results) -> None:
    """Fill in times, rates, ratios and warnings. The samples stay as they are."""
    parts = results.by_suite()
    for part in parts:
        _summarise_suite(part)
    results.warnings = list(dict.fromkeys(warning for part in parts for warning in run_warnings(part, len(parts) > 1)))


def _summarise_suite(results: Results) -> None:
    plan = results.plan
    arms = {arm.label: arm for arm in plan.backends}
    for rows in by_case(results).values():
        for row in rows.values():
            # With a declared precision the step mixes dtypes, and no one ceiling bounds it.
            is_mixed = row.precision != arms[row.backend].dtype
            _summarise_times(row, plan, [] if is_mixed else results.environment_of(row).ceilings)
        for row in rows.values():
            _compare(row, rows, arms, plan)
            _weigh_compilation(row, rows[plan.backends[0].label])


def by_case(results: Results) -> dict[str, dict[str, Row]]:
    cases: dict[str, dict[str, Row]] = {}
    for row in results.results:
        cases.setdefault(row.case, {})[row.backend] = row
    return cases


def failures(results: Results) -> list[str]:
    """Why the run exits with status 1. Empty if it does not."""
    named = {arm.label for plan in results.plan.by_suite() for arm in plan.backends if arm.named}
    causes = [
        f"{row.backend} is {row.status}"
        for row in results.results
        if row.status in FAILING_STATUSES or (row.status == "unavailable" and row.backend in named)
    ]
    if not any(row.status == "ok" for row in results.results):
        causes.append("no row is ok")
    return list(dict.fromkeys(causes))


def _summarise_times(row: Row, plan: Plan, ceilings: Sequence[Ceiling]) -> None:
    row.median_s = row.median_low_s = row.median_high_s = None
    rates = _by_rate_name(row.counters | row.output_counters | row.work, plan)
    row.metrics = {name: value for name, value in row.metrics.items() if name not in (*rates, "share_of_ceiling")}
    if row.status != "ok":
        return
    row.median_s = step_time(row.rounds)
    row.metrics |= {name: amount / row.median_s for name, amount in rates.items()}
    for part in row.breakdown:
        if part.share:
            seconds = part.share * row.median_s
            part.metrics |= {name: amount / seconds for name, amount in _by_rate_name(part.counters, plan).items()}
    for ceiling in ceilings:
        if row.work and (ceiling.device, ceiling.dtype, ceiling.threads) == (row.device, row.precision, row.threads):
            shares = [
                row.work.get("flops", 0) / max(ceiling.flops, ceiling.onednn_flops or 0),
                row.work.get("bytes", 0) / ceiling.bytes,
            ]
            if (share := max(shares) / row.median_s) < _IMPOSSIBLE_SHARE:
                row.metrics["share_of_ceiling"] = share
    if len(row.rounds) > 1:
        _, row.median_low_s, row.median_high_s = log_interval(process_medians(row.rounds))


def _by_rate_name(amounts: Mapping[str, float], plan: Plan) -> dict[str, float]:
    own_names = {plan.throughput_counter: plan.throughput}
    return {own_names.get(name) or f"{name}_per_second": amount for name, amount in amounts.items()}


def _weigh_compilation(row: Row, baseline: Row) -> None:
    """A gain that the statistics cannot vouch for pays nothing back."""
    compilation = row.compilation
    if compilation is None:
        return
    compilation.cold_s = _start_cost(row) if row.status == "ok" else None
    compilation.break_even_steps = None
    if row.vs_baseline and row.vs_baseline.verdict == "faster" and row.median_s:
        saved_s = row.median_s * (row.vs_baseline.speedup - 1)
        compilation.break_even_steps = math.ceil(max(_start_cost(row) - _start_cost(baseline), 0) / saved_s)


def _start_cost(row: Row) -> float:
    return max((row.load_s or 0.0) + (row.first_call_s or 0.0) - (row.median_s or 0.0), 0.0)


def _compare(row: Row, rows: Mapping[str, Row], arms: Mapping[str, BackendConfig], plan: Plan) -> None:
    row.vs_baseline = row.vs_companion = row.rough_speedup = row.no_ratio = None
    row.differences = []
    arm, baseline = arms[row.backend], rows[plan.backends[0].label]
    if row.status != "ok":
        return
    if arm.companion and len(row.rounds) > 1:
        companion = rows[arm.companion]
        if unfair_because(row, arm, companion, arms[arm.companion]) is None:
            row.vs_companion = compare_paired(companion.rounds, row.rounds, plan.margin)
    if row is baseline:
        return
    row.no_ratio = unfair_because(row, arm, baseline, plan.backends[0])
    if row.no_ratio:
        return
    row.differences = declared_differences(row, arm, baseline, plan.backends[0])
    if len(row.rounds) > 1:
        row.vs_baseline = compare_paired(baseline.rounds, row.rounds, plan.margin)
    else:
        row.rough_speedup = step_time(baseline.rounds) / step_time(row.rounds)
        row.no_ratio = "One round gives a time, but no interval and no verdict."
