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

#: A row is `lost` if it was ok and no longer is, and `unusable` if it has no ratio.
Finding = Literal["regressed", "lost", "unusable", "inconclusive"]
GateOutcome = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class Contest:
    """A new row, and the old row that it must keep up with."""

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
    outcome: GateOutcome
    margin: float
    #: How many ratios were tested. The test for a regression is corrected for this number.
    ratios: int
    objections: list[Objection]


def gate(contests: Sequence[Contest], margin: float) -> Gate:
    """The gate fails on evidence that any row is slower, and passes on evidence for every row that it is not."""
    ratios = sum(contest.speedup is not None for contest in contests)
    objections = [
        Objection(row=contest.name, finding=found[0], detail=found[1])
        for contest in contests
        if (found := _objection(contest, margin, ratios))
    ]
    if not contests:
        objections.append(Objection(row="the baseline", finding="unusable", detail="None of its rows is ok."))
    outcome: GateOutcome = "passed"
    if any(each.finding in ("regressed", "lost") for each in objections):
        outcome = "failed"
    elif objections:
        outcome = "inconclusive"
    return Gate(outcome=outcome, margin=margin, ratios=ratios, objections=objections)


def _objection(contest: Contest, margin: float, ratios: int) -> tuple[Finding, str] | None:
    old, new, speedup = contest.old, contest.new, contest.speedup
    if new is None:
        return "lost", "It is now missing."
    if new.status != "ok":
        # Running out of memory is a result. Every other status means that there is no result.
        finding: Finding = "regressed" if new.status == "oom" else "lost"
        return finding, f"It is now {new.status}: {new.reason}"
    if speedup is None:
        return "unusable", contest.no_ratio or "It has no ratio."
    # These are one-sided bounds on the slowdown. The lower one has Bonferroni's correction for many ratios.
    least = 1 / speedup.quantile(1 - (1 - CONFIDENCE) / ratios) - 1
    most = 1 / speedup.quantile(1 - CONFIDENCE) - 1
    change = f"Its time changed by {1 / speedup.interval()[0] - 1:+.1%}"
    if least > margin:
        return "regressed", f"{change}, and by at least {least:+.1%}."
    if (memory := compare_memory(old, new, margin)) and memory.verdict == "larger":
        return "regressed", f"Its peak memory changed by {memory.ratio - 1:+.1%}."
    if most > margin:
        return "inconclusive", f"{change}, but perhaps by as much as {most:+.1%}."
    return None


def gate_run(results: Results) -> Gate:
    """Test every backend against the baseline. Companions and backends that cannot run count only if named."""
    contests = []
    for part in results.by_suite():
        baseline, *others = part.plan.backends
        companions = {config.companion for config in part.plan.backends}
        tested = [config for config in others if config.named or not (config.refusal or config.label in companions)]
        for case, rows in by_case(part).items():
            old = rows[baseline.label]
            if old.status != "ok":
                continue
            for new in (rows[config.label] for config in tested):
                speedup = paired_speedup(old.rounds, new.rounds) if new.vs_baseline else None
                contests.append(Contest(f"{new.suite}, {case}, {new.backend}", old, new, speedup, new.no_ratio))
    return gate(contests, results.plan.margin)
