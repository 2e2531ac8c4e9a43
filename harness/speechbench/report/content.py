"""The head of every report, as plain text and tables: titles, the results and their notes."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from ..plan.model import Plan
from ..results.model import Environment, Results, Row
from . import cells, conformance
from .cells import NOTHING, plain
from .table import Table


def title(results: Results) -> str:
    return plain(f"{results.plan.suite}, {results.plan.preset}")


def subtitle(results: Results) -> str:
    plan, arm = results.plan, results.plan.backends[0]
    machines = list(results.nodes.values()) or [results.environment]
    hardware = " or ".join(dict.fromkeys(hardware_name(machine, arm.device) for machine in machines))
    parts = [f"{arm.device} ({hardware})" if hardware else arm.device, *[arm.dtype] * (not plan.of_functions)]
    parts += [counted(arm.threads, "thread"), *[counted(plan.rounds, "round")] * (plan.kind == "run")]
    return plain(", ".join(parts))


def hardware_name(environment: Environment, device: str) -> str:
    devices = [(key, name) for each in environment.interpreters.values() for key, name in each.devices.items()]
    return (
        environment.cpu
        if device == "cpu"
        else next((name for key, name in devices if device in (key, key.removesuffix(":0"))), "")
    )


def shared_parameters(plan: Plan) -> str:
    first = plan.cases[0].params if plan.kind == "run" else {}  # Conformance cases go beyond their parameters.
    same = {key: value for key, value in first.items() if all(case.params.get(key) == value for case in plan.cases)}
    return plain(" ".join(f"{key}={value}" for key, value in same.items() if value is not None))


def command(plan: Plan) -> str:
    return plain(shlex.join(["speechbench", *plan.command]))


def backend_title(row: Row, plan: Plan) -> str:
    return cells.backend_title(row, plan.backends[0].dtype)


def ok_rows(results: Results) -> list[Row]:
    """Those with a time, of which a validation has none."""
    return [row for row in results.results if row.status == "ok" and row.median_s]


def summary_table(results: Results) -> Table:
    plan = results.plan
    if plan.kind == "validation":
        return conformance.matrix(results)
    names, quality = name_header(plan), quality_metric(results)
    header = [
        *names,
        "time a step",
        "speed-up (95%)",
        "verdict",
        *(name.upper() for name in quality),
        "peak memory",
        plan.throughput_unit or "rate",
        "error",
        "achieved (of ceiling)",
    ]
    rows = [[*row_names(row, plan), *_summary_cells(row, plan, quality)] for row in results.results]
    reference = "that baseline" if plan.of_functions else "float64"
    caption = (
        f"Speed-up is the time of {plain(plan.backends[0].label)} over the row's; a verdict needs the whole interval "
        f"beyond or within {plan.margin:.0%}. Error is relative to {reference}."
    )
    if plan.of_functions:  # Their work is unknown, and so are rates.
        header, *rows = [[*line[:-3], line[-2]] if len(line) == len(header) else line for line in (header, *rows)]
    return Table("Results", header, rows, len(names), caption)


def quality_metric(results: Results) -> list[str]:
    """The metric that stands beside every speed, if there is one and any row has it."""
    name = results.plan.quality
    return [name] if name and any(name in row.metrics for row in ok_rows(results)) else []


def _summary_cells(row: Row, plan: Plan, quality: Sequence[str]) -> list[str]:
    if row.status != "ok":
        return [plain(f"{row.status}: {row.reason}")]
    if row.vs_baseline:
        comparison = [cells.speedup(row.vs_baseline), row.vs_baseline.verdict]
    elif row.rough_speedup:
        comparison = [f"about {cells.ratio(row.rough_speedup)}×", "one round"]
    else:
        comparison = [NOTHING, "unranked" if plan.in_process else "no ratio" if row.no_ratio else "baseline"]
    comparison += [cells.percent(row.metrics.get(name)) for name in quality]
    rate = cells.optional(row.metrics.get(plan.throughput or ""), cells.number)
    error = cells.optional(row.error, "{:.1e}".format)
    return [cells.seconds(row.median_s), *comparison, cells.size(row.peak_memory_bytes), rate, error, _achieved(row)]


def _achieved(row: Row) -> str:
    share = cells.optional(row.metrics.get("share_of_ceiling"), " ({:.0%})".format, "")
    for name, unit in (("flops_per_second", "FLOP/s"), ("bytes_per_second", "B/s")):
        if name in row.metrics:
            return cells.rate(row.metrics[name], unit) + share
    return NOTHING


def notes(results: Results) -> list[str]:
    """What a reader must know about a row before believing its number. Cases with the same note share it."""
    if results.plan.kind == "validation":
        return conformance.notes(results)
    cases: dict[tuple[str, str], list[str]] = {}
    companions = {arm.label: arm.companion for arm in results.plan.backends}
    rows = ok_rows(results)
    several = len({row.backend for row in rows}) > 1
    common = [note for note in rows[0].notes if all(note in row.notes for row in rows)] if several else []
    for row in rows:
        own = [each for each in _row_notes(row, results.plan, companions.get(row.backend)) if each not in common]
        if own:
            cases.setdefault((row.backend, " ".join(own)), []).append(row.case)
    lines = [plain(f"Every row: {' '.join(common)}")] if common else []
    for (backend, note), names in cases.items():
        where = cells.some_of(names)
        lines.append(plain(f"{backend}{'' if len(names) == len(results.plan.cases) else f' ({where})'}: {note}"))
    return lines


def _row_notes(row: Row, plan: Plan, companion: str | None) -> Iterator[str]:
    if row.approximation:
        gaps = {name.removesuffix("_gap"): value for name, value in row.metrics.items() if name.endswith("_gap")}
        gap = "".join(f", and its {name} is {value:.1%} above the exact one" for name, value in gaps.items())
        yield f"Another objective than the exact one: {row.approximation}{gap}."
    if row.differences:
        yield f"Differs from the baseline: {'; '.join(row.differences)}."
    if row.vs_companion:
        outcome = f"{cells.speedup(row.vs_companion)}, {row.vs_companion.verdict}"
        yield f"Against {companion}, in the same interpreter: {outcome}."
    if row.no_ratio and not row.rough_speedup:
        yield row.no_ratio
    if len(row.rounds) < plan.rounds:
        yield f"Only {len(row.rounds)} of {plan.rounds} rounds have run."
    yield from row.notes


def name_header(plan: Plan) -> list[str]:
    return ["case"] * (len(plan.cases) > 1) + ["node"] * (plan.launcher != "local") + ["backend"]


def row_names(row: Row, plan: Plan) -> list[str]:
    node = [plain(row.node or NOTHING)] * (plan.launcher != "local")
    return [plain(row.case)] * (len(plan.cases) > 1) + node + [backend_title(row, plan)]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
