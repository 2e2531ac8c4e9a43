"""What the reports say, as plain text and tables. Each format only lays it out."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from ..plan.model import Plan
from ..results.model import Environment, Results, Row
from . import cells, conformance
from .cells import NOTHING, plain
from .table import Table

_TOP_OPERATORS = 12
_IN_SUMMARY = ("flops_per_second", "bytes_per_second", "share_of_ceiling")


def title(results: Results) -> str:
    return plain(f"{results.plan.suite}, {results.plan.preset}")


def subtitle(results: Results) -> str:
    plan, environment = results.plan, results.environment
    arm = plan.backends[0]
    names = [each.devices[arm.device] for each in environment.interpreters.values() if arm.device in each.devices]
    hardware = environment.cpu if arm.device == "cpu" else names[0] if names else ""
    parts = [f"{arm.device} ({hardware})" if hardware else arm.device, arm.dtype]
    parts += [_counted(arm.threads, "thread"), *[_counted(plan.rounds, "round")] * (plan.kind == "run")]
    return plain(", ".join(parts))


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
    names, quality = _name_header(plan), _quality(results)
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
    rows = [[*_names(row, plan), *_summary_cells(row, plan, quality)] for row in results.results]
    caption = (
        f"Speed-up is the time of {plain(plan.backends[0].label)} over the row's; a verdict needs the whole interval "
        f"beyond or within {plan.margin:.0%}. Error is relative to float64."
    )
    return Table("Results", header, rows, len(names), caption)


def _quality(results: Results) -> list[str]:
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


def compilation_table(results: Results) -> Table:
    def break_even(row: Row, steps: int | None) -> str:
        if steps is not None:
            return _counted(steps, "step")
        return "never" if row.vs_baseline and row.vs_baseline.verdict in ("slower", "equivalent") else "unknown"

    names = _name_header(results.plan)
    rows = [
        [
            *_names(row, results.plan),
            cells.seconds(each.cold_s),
            break_even(row, each.break_even_steps),
            *(cells.optional(count, str) for count in (each.graphs, each.graph_breaks)),
            cells.optional(each.eager_share, "{:.0%}".format, "unknown"),
        ]
        for row in ok_rows(results)
        if (each := row.compilation)
    ]
    header = [*names, "cold start", "pays off after", "graphs", "graph breaks", "in eager operators"]
    caption = "The cold start is import, export and compilation, with empty caches."
    return Table("Compilation", header, rows, len(names), caption)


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
        gap = (
            f", and its loss is {row.metrics['loss_gap']:.1%} above the exact one" if "loss_gap" in row.metrics else ""
        )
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


def stage_names(rows: Sequence[Row]) -> list[str]:
    """Of all rows, in an order that agrees with each row's own."""
    names: list[str] = []
    for row in rows:
        place = 0
        for name in row.stages:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    return names


def stage_table(results: Results) -> Table:
    plan, rows = results.plan, [row for row in ok_rows(results) if row.stages]
    stages = stage_names(rows)
    names = _name_header(plan)

    def line(row: Row) -> list[str]:
        total = sum(row.stages.values())
        times = [row.stages.get(name) for name in stages]
        shares = [NOTHING if time is None else f"{cells.seconds(time)} ({time / (total or 1):.0%})" for time in times]
        gap = cells.optional(row.median_s, lambda undisturbed: f"{total / undisturbed - 1:+.0%}")
        return [*_names(row, plan), *shares, cells.seconds(total), cells.seconds(row.median_s), gap]

    caption = "From a pass of its own, which waits for the device around each stage. The gap is that cost, and noise."
    header = [*names, *map(plain, stages), "sum", "undisturbed", "gap"]
    return Table("Stages", header, [line(row) for row in rows], len(names), caption)


def breakdown_table(results: Results) -> Table:
    plan, quality = results.plan, _quality(results)
    rows = [
        [
            *_names(row, plan),
            plain(part.name),
            cells.optional(part.share, "{:.0%}".format),
            cells.optional(part.metrics.get(plan.throughput or ""), cells.number),
            *(cells.percent(part.metrics.get(name)) for name in quality),
        ]
        for row in ok_rows(results)
        for part in row.breakdown
    ]
    names = [*_name_header(plan), "inputs"]
    header = [*names, "share of time", plan.throughput_unit or "rate", *(name.upper() for name in quality)]
    caption = "Each group's share of the stage pass, applied to the undisturbed total."
    return Table("Breakdown", header, rows, len(names), caption)


def detail_table(results: Results) -> Table:
    plan, rows = results.plan, ok_rows(results)
    columns: dict[str, list[str]] = {
        "load": [cells.seconds(row.load_s) for row in rows],
        "first call": [cells.seconds(row.first_call_s) for row in rows],
        "samples": [str(sum(map(len, row.rounds))) for row in rows],
        "device events": [
            cells.seconds(sorted(row.device_s)[len(row.device_s) // 2] if row.device_s else None) for row in rows
        ],
        "reserved": [cells.optional(row.reserved_memory_bytes, cells.size) for row in rows],
        "tolerance": [cells.optional(row.tolerance, "{:.1e}".format) for row in rows],
    }
    for metric in dict.fromkeys(
        name for row in rows for name in row.metrics if name not in (plan.throughput, plan.quality, *_IN_SUMMARY)
    ):
        show = (
            cells.number
            if metric.endswith("_per_second")
            else cells.seconds
            if metric.endswith("_s")
            else "{:.5g}".format
        )
        heading = plain(metric.removesuffix("_s").replace("_", " "))
        columns[heading] = [cells.optional(row.metrics.get(metric), show) for row in rows]
    for counter in dict.fromkeys(name for row in rows for name in row.output_counters):
        columns[plain(counter)] = [cells.optional(row.output_counters.get(counter), "{:.0f}".format) for row in rows]
    columns = {name: values for name, values in columns.items() if set(values) != {NOTHING}}
    lines = [[*_names(row, plan), *(values[index] for values in columns.values())] for index, row in enumerate(rows)]
    return Table("Details", [*_name_header(plan), *columns], lines, len(_name_header(plan)))


def check_table(results: Results) -> Table:
    plan = results.plan
    rows = [
        [*_names(row, plan), plain(check.name), "passed" if check.passed else "FAILED", plain(check.detail)]
        for row in results.results
        for check in row.checks
    ]
    header = [*_name_header(plan), "check", "result", "detail"]
    return Table("Checks", header, rows, len(header))


def profile_tables(results: Results) -> Iterator[Table]:
    for row in results.results:
        profile, heading = row.profile, f"Profile of {', '.join(reversed(_names(row, results.plan)))}"
        if profile is None:
            continue
        if profile.error:
            yield Table(heading, ["profile"], [[plain(f"It failed. {profile.error}")]])
            continue
        on_device = profile.sorted_by == "device"
        times = [(each.device_s or 0.0) if on_device else each.cpu_s for each in profile.operators]
        rows = [
            [plain(each.name), f"{each.calls:g}", cells.seconds(each.cpu_s)]
            + [cells.seconds(each.device_s)] * on_device
            + [f"{time / (sum(times) or 1):.1%}"]
            for each, time in zip(profile.operators[:_TOP_OPERATORS], times)
        ]
        blind = " The profiler cannot see this device, so these are host times." * (
            row.device != "cpu" and not on_device
        )
        caption = (
            f"Self time a step, over steps {_spans(profile.recorded_steps)}.{blind} The profiler changed a step's "
            f"time by {profile.overhead or 0:+.0%}. Traces: {', '.join(profile.traces)}"
        )
        yield Table(heading, ["operator", "calls", "CPU", *["device"] * on_device, "share"], rows, 1, plain(caption))


def published_tables(plan: Plan) -> Iterator[Table]:
    for table in plan.published:
        rows = [
            [
                plain(row.name),
                cells.seconds(row.step_s),
                cells.size(row.peak_memory_mib and row.peak_memory_mib * 2**20),
            ]
            for row in table.rows
        ]
        heading = f"For context, published on other hardware: {table.title} ({table.hardware})"
        caption = f"Source: {table.source}, {table.date}. {table.note}"
        yield Table(plain(heading), ["implementation", "time a step", "peak memory"], rows, 1, plain(caption))


def environment_table(environment: Environment) -> Table:
    cpus = f"{environment.physical_cores} cores, {environment.usable_cpus} usable CPUs"
    quota = f", a quota of {environment.cpu_quota:g}" if environment.cpu_quota else ""
    facts = [
        ("speechbench", environment.speechbench),
        ("date", environment.date),
        ("system", environment.system),
        ("CPU", f"{environment.cpu}; {cpus}{quota}"),
        ("CPU governor", environment.cpu_governor or "unknown"),
        ("memory", cells.size(environment.memory_bytes)),
    ]
    for name, each in environment.interpreters.items():
        built = f" (built for {each.toolkit})" if each.toolkit else ""
        devices = ", ".join(key if key == value else f"{key} ({value})" for key, value in each.devices.items())
        found = f"Python {each.python}, torch {each.torch}{built}, numpy {each.numpy}; devices: {devices}"
        facts.append(("interpreter", f"{name}: {found}"))
    for ceiling in environment.ceilings:
        rates = f"matmul {cells.rate(ceiling.flops, 'FLOP/s')}, copy {cells.rate(ceiling.bytes, 'B/s')}"
        facts.append(("ceilings", f"{ceiling.device}, {ceiling.dtype}, {_counted(ceiling.threads, 'thread')}: {rates}"))
    facts += environment.variables.items()
    seen = environment.conditions
    if seen.timed_s:
        others = f"other processes used {seen.other_cpu_s / seen.timed_s:.2f} CPUs"
        facts.append(
            ("while timing", f"{others}; {seen.steal_s:.1f} s stolen; {cells.size(seen.swapped_bytes)} swapped")
        )
    return Table("Environment", ["what", "value"], [[plain(name), plain(value)] for name, value in facts], 2)


def further_tables(results: Results) -> list[Table]:
    """What the Markdown and the HTML show below the results."""
    tables = [
        compilation_table(results),
        stage_table(results),
        breakdown_table(results),
        detail_table(results),
        *profile_tables(results),
        *published_tables(results.plan),
    ]
    return [table for table in tables if table.rows]


def _name_header(plan: Plan) -> list[str]:
    return ["case", "backend"] if len(plan.cases) > 1 else ["backend"]


def _names(row: Row, plan: Plan) -> list[str]:
    return [plain(row.case)] * (len(plan.cases) > 1) + [backend_title(row, plan)]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _spans(steps: Sequence[int]) -> str:
    starts, ends = [s for s in steps if s - 1 not in steps], [s for s in steps if s + 1 not in steps]
    return " and ".join(str(start) if start == end else f"{start}–{end}" for start, end in zip(starts, ends))
