"""The harness, tested on this machine with backends whose true behaviour is known."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..plan.build import build_plan
from ..plan.model import Plan
from ..plan.request import Request
from ..report import cells
from ..results.model import Check, Row
from ..run.execute import run_plan
from ..run.pipeline import Listener
from ..run.servers import ForkServers
from ..units import format_seconds

SLOWDOWN = 0.15
_LONGEST_FLOOR_S = 2e-6
_BUSY_WAIT_S, _BUSY_WAIT_WITHIN = 1e-3, 0.02
#: Each planted backend, with its status and the check that must be the one to catch it. None for an honest twin.
PLANTED: Mapping[str, tuple[str, str] | None] = {
    "honest": None,
    "waits-for-its-queue": None,
    "stops-the-clock-early": ("invalid", "finished when the clock stopped"),
    "off-by-1%": ("wrong", "first answer"),
    "nan": ("wrong", "first answer"),
    "one-wrong-item": ("wrong", "first answer"),
    "wrong-later": ("wrong", "timed answers"),
    "hashes-its-input": None,
    "remembers-by-value": ("invalid", "as fast on unseen inputs"),
    "remembers-by-address": ("wrong", "refilled inputs"),
    "overwrites-a-copy": None,
    "overwrites-its-input": ("invalid", "inputs intact"),
    "piles-up-gradients": ("invalid", "nothing piles up"),
    "compiles": None,
    "never-runs-compiled": ("invalid", "compiled code ran"),
    "hits-the-recompile-limit": ("invalid", "under the recompile limit"),
    "compiles-while-timed": ("invalid", "nothing compiled while timed"),
    "declares-bf16": None,
    "quietly-bf16": ("invalid", "device and dtype as declared"),
}
_LESS_WORK = "does-less-work"


def plan_selftest(request: Request, servers: ForkServers) -> list[Plan]:
    """Return three plans, which test the timer, the ratios and the guards. The request's rounds are for the ratios."""

    def planted(preset: str, faults: Sequence[str]) -> Request:
        backends, options = [f"{name}=planted" for name in faults], [f"{name}.fault={name}" for name in faults]
        return replace(request, preset=preset, backends=backends, options=options, rounds=None)

    backends = [f"{label}=torch" for label in ("first", "second", "slowed")]
    ratios = replace(request, backends=backends, options=[f"slowed.extra_work={SLOWDOWN}"])
    requests = (planted("timer", ["empty", "busy-wait"]), ratios, planted("faults", [*PLANTED, _LESS_WORK]))
    return [build_plan(each, servers) for each in requests]


def run_selftest(
    plans: Sequence[Plan], servers: ForkServers, folder: Path, progress: Listener
) -> tuple[list[Check], list[str]]:
    """The findings, and the warnings of the run for ratios. Each run gets a folder of its own."""
    timer, ratios, faults = (run_plan(plan, servers, folder / plan.preset, False, progress) for plan in plans)
    return [*_timer(timer.results), *_ratios(ratios.results), *judge_planted(faults.results)], ratios.warnings


def _timer(rows: Sequence[Row]) -> Iterator[Check]:
    empty, busy = (row.median_s or math.inf for row in rows)
    # On an accelerator an empty step is the wait for the device, for which there is no limit.
    is_low = empty < _LONGEST_FLOOR_S or (rows[0].device != "cpu" and rows[0].status == "ok")
    yield Check(
        name="the timer's floor", passed=is_low, detail=rows[0].reason or f"an empty step reads {format_seconds(empty)}"
    )
    detail = rows[1].reason or f"{format_seconds(_BUSY_WAIT_S)} reads {busy / _BUSY_WAIT_S - 1:+.2%}"
    yield Check(name="a busy-wait", passed=abs((busy - empty) / _BUSY_WAIT_S - 1) < _BUSY_WAIT_WITHIN, detail=detail)


def _ratios(rows: Sequence[Row]) -> Iterator[Check]:
    for row, name, right in (
        (rows[1], "a backend against itself", ("equivalent", "inconclusive")),
        (rows[2], f"{SLOWDOWN:.0%} more work", ("slower",)),
    ):
        found = row.vs_baseline
        detail = f"{cells.speedup(found)}, {found.verdict}" if found else row.reason or row.no_ratio or ""
        yield Check(name=name, passed=found is not None and found.verdict in right, detail=detail)


def judge_planted(rows: Sequence[Row]) -> Iterator[Check]:
    for row in rows:
        caught_by = [check.name for check in row.checks if not check.passed]
        if row.backend == _LESS_WORK:
            passed = row.status == "ok" and not row.rough_speedup
            detail = row.reason or row.no_ratio or ""
        elif expected := PLANTED[row.backend]:
            passed = row.status == expected[0] and expected[1] in caught_by
            detail = f"{row.status}: {row.reason or 'it was not caught'}"
        else:
            passed, detail = row.status == "ok", f"{row.status}: {row.reason}" if row.reason else "ok, as it should be"
        yield Check(name=row.backend, passed=passed, detail=detail)
