"""The regression gate, for the backends of one run and for two stored runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..plan.model import Stored
from ..results.model import Results, Row
from .memory import compare_memory
from .statistics import CONFIDENCE, Estimate, paired_speedup
from .summary import by_case

#: `lost` is a row that was ok and no longer is. `unusable` is one that has no ratio.
Finding = Literal["regressed", "lost", "unusable", "inconclusive"]


@dataclass(frozen=True)
class Contest:
    """One case of one backend against what it must keep up with."""

    name: str
    old: Row
    new: Row | None
    speedup: Estimate | None = None
    no_ratio: str | None = None


class Objection(Stored):
    row: str
    finding: Finding
    detail: str


class Gate(Stored):
    outcome: Literal["passed", "failed", "inconclusive"]
    margin: float
    #: How many ratios were judged, and corrected for.
    ratios: int
    objections: list[Objection]


def gate(contests: Sequence[Contest], margin: float) -> Gate:
    """Failing takes evidence, corrected for the number of ratios. Passing takes evidence too, for every one."""
    ratios = sum(contest.speedup is not None for contest in contests)
    objections = [
        Objection(row=contest.name, finding=found[0], detail=found[1])
        for contest in contests
        if (found := _object(contest, margin, ratios))
    ]
    if not contests:
        objections.append(Objection(row="the baseline", finding="unusable", detail="None of its rows is ok."))
    has_failed = any(each.finding in ("regressed", "lost") for each in objections)
    outcome: Literal["passed", "failed", "inconclusive"]
    outcome = "failed" if has_failed else "inconclusive" if objections else "passed"
    return Gate(outcome=outcome, margin=margin, ratios=ratios, objections=objections)


def _object(contest: Contest, margin: float, ratios: int) -> tuple[Finding, str] | None:
    old, new, speedup = contest.old, contest.new, contest.speedup
    if new is None or new.status != "ok":
        # Running out of memory is a measurement. The other statuses say that there is none.
        finding: Finding = "regressed" if new and new.status == "oom" else "lost"
        return finding, f"It is now {new.status}: {new.reason}" if new else "It is now missing."
    if speedup is None:
        return "unusable", contest.no_ratio or "It has no ratio."
    least, most = (1 / speedup.quantile(p) - 1 for p in (1 - (1 - CONFIDENCE) / ratios, 1 - CONFIDENCE))
    change = f"Its time changed by {1 / speedup.interval()[0] - 1:+.1%}"
    if least > margin:
        return "regressed", f"{change}, and by at least {least:+.1%}."
    if (memory := compare_memory(old, new, margin)) and memory.verdict == "larger":
        return "regressed", f"Its peak memory changed by {memory.ratio - 1:+.1%}."
    return ("inconclusive", f"{change}, but perhaps by as much as {most:+.1%}.") if most > margin else None


def gate_run(results: Results) -> Gate:
    """Every backend against the first. Those that speechbench added itself, or that are not here, are left out."""
    contests = []
    for part in results.by_suite():
        baseline, *arms = part.plan.backends
        companions = {arm.companion for arm in part.plan.backends}
        judged = [arm for arm in arms if arm.named or not (arm.refusal or arm.label in companions)]
        for case, rows in by_case(part).items():
            old = rows[baseline.label]
            for new in (rows[arm.label] for arm in judged if old.status == "ok"):
                speedup = paired_speedup(old.rounds, new.rounds) if new.vs_baseline else None
                contests.append(Contest(f"{new.suite}, {case}, {new.backend}", old, new, speedup, new.no_ratio))
    return gate(contests, results.plan.margin)
