"""Two stored runs, row by row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..plan.model import Stored
from ..results.model import Comparison, Environment, Results, Row, Status
from .fairness import declared_differences, other_work
from .gate import Contest, Gate, gate
from .memory import MemoryChange, compare_memory
from .statistics import step_time, unpaired_speedup

# These differ between any two runs.
_PASSING = {"date", "conditions", "ceilings"}
# A ceiling is the best of a few calls, and moves this much by itself.
_CEILING_NOISE = 1.2


class Side(Stored):
    status: Status
    median_s: float | None
    peak_memory_bytes: int | None


class ComparedRow(Stored):
    suite: str
    case: str
    backend: str
    old: Side | None
    new: Side | None
    #: Its speed-up is the old time over the new.
    time: Comparison | None = None
    #: The plain ratio, where one round allows no interval.
    rough_speedup: float | None = None
    memory: MemoryChange | None = None
    no_ratio: str | None = None
    #: In how the backend ran: the new against the old.
    differences: list[str] = []


class Difference(Stored):
    what: str
    old: str
    new: str


class RunComparison(Stored):
    margin: float
    rows: list[ComparedRow]
    environment: list[Difference]
    #: Of either run.
    warnings: list[str]
    gate: Gate | None = None


def compare_runs(old: Sequence[Results], new: Sequence[Results], margin: float, gated: bool) -> RunComparison:
    """Each side has one `Results` for each suite."""
    olds, news = ({part.plan.suite: part for part in parts} for parts in (old, new))
    rows, contests = [], []
    for suite in olds | news:
        for before, after in _matched(*(side[suite].results if suite in side else [] for side in (olds, news))):
            either = after or before
            assert either is not None
            row = ComparedRow(
                suite=suite, case=either.case, backend=either.backend, old=_side(before), new=_side(after)
            )
            speedup = None
            if before and after and before.status == after.status == "ok":
                _compare(row, before, after, olds[suite], news[suite], margin)
                speedup = unpaired_speedup(before.rounds, after.rounds) if row.time else None
            if before and before.status == "ok":
                contests.append(Contest(f"{suite}, {row.case}, {row.backend}", before, after, speedup, row.no_ratio))
            rows.append(row)
    shared = [suite for suite in olds if suite in news]
    pairs = [(olds[suite], news[suite]) for suite in shared] or [(old[0], new[0])]
    differences = {each.what: each for a, b in pairs for each in _differences(_machine(a), _machine(b))}
    warnings = [f"{age}: {text}" for age, parts in (("Old", old), ("New", new)) for p in parts for text in p.warnings]
    return RunComparison(
        margin=margin,
        rows=rows,
        environment=list(differences.values()),
        warnings=list(dict.fromkeys(warnings)),
        gate=gate(contests, margin) if gated else None,
    )


def _machine(results: Results) -> Environment:
    """Of a run on a cluster, its first node."""
    return next(iter(results.nodes.values()), results.environment)


def _matched(old: Sequence[Row], new: Sequence[Row]) -> Iterator[tuple[Row | None, Row | None]]:
    """By label and parameters, or else by label and the case's name."""
    partners: dict[int, Row] = {}
    left = {id(row): row for row in new}
    for key in (lambda row: (row.backend, repr(sorted(row.params.items()))), lambda row: (row.backend, row.case)):
        found = {key(row): row for row in left.values()}
        for index, row in enumerate(old):
            if index not in partners and key(row) in found:
                partners[index] = left.pop(id(found.pop(key(row))))
    yield from ((row, partners.get(index)) for index, row in enumerate(old))
    yield from ((None, row) for row in left.values())


def _side(row: Row | None) -> Side | None:
    if row is None:
        return None
    peak = row.peak_memory_bytes if row.status == "ok" else None
    return Side(status=row.status, median_s=row.median_s, peak_memory_bytes=peak)


def _compare(row: ComparedRow, before: Row, after: Row, old: Results, new: Results, margin: float) -> None:
    versions = (new.plan.workload_version, old.plan.workload_version)
    causes = ["the workload's version is {} against {}".format(*versions)] * (versions[0] != versions[1])
    for key, value in after.params.items():
        # Two paths may hold the same, which the hash of the inputs decides.
        if before.params.get(key, value) != value and not all("/" in str(each.params[key]) for each in (before, after)):
            causes.append(f"{key} is {value} against {before.params[key]}")
    causes = causes or other_work(after, before, "the old run")
    if old.plan.in_process or new.plan.in_process:
        causes.append("a time from --in-process is not for ranking")
    if causes:
        row.no_ratio = f"No ratio, since {'; '.join(causes)}."
        return
    arms = [next((arm for arm in side.plan.backends if arm.label == row.backend), None) for side in (new, old)]
    if arms[0] and arms[1]:
        row.differences = declared_differences(after, arms[0], before, arms[1])
        row.differences += [f"backend {arms[0].name} against {arms[1].name}"] * (arms[0].name != arms[1].name)
    row.memory = compare_memory(before, after, margin)
    if min(len(before.rounds), len(after.rounds)) > 1:
        row.time = unpaired_speedup(before.rounds, after.rounds).as_comparison(margin)
    else:
        row.rough_speedup = step_time(before.rounds) / step_time(after.rounds)
        row.no_ratio = "One round gives a time, but no interval and no verdict."


def _differences(old: Environment, new: Environment) -> Iterator[Difference]:
    before, after = (dict(_flattened(each.model_dump(exclude=_PASSING))) for each in (old, new))
    for what in before | after:
        if before.get(what) != after.get(what):
            yield Difference(what=what, old=before.get(what, "unset"), new=after.get(what, "unset"))
    ceilings = {(each.device, each.dtype, each.threads): each for each in old.ceilings}
    for ceiling in new.ceilings:
        earlier = ceilings.get((ceiling.device, ceiling.dtype, ceiling.threads))
        for name, unit in (("flops", "GFLOP/s"), ("bytes", "GB/s")) if earlier else ():
            rates = [getattr(each, name) for each in (earlier, ceiling)]
            if max(rates) > _CEILING_NOISE * min(rates):
                shown = [f"{rate / 1e9:.0f} {unit}" for rate in rates]
                yield Difference(what=f"{ceiling.device} ceiling in {name}", old=shown[0], new=shown[1])


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None and key != "device_types":
            yield prefix + key, str(value)
