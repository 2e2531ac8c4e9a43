"""What spoils a measurement. Each warning says what to do about it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from statistics import median

from ..results.model import Environment, Results, Row
from ..units import format_size
from .statistics import process_medians

_BUSY_CPUS = 0.2
_STOLEN_SHARE = 0.03
_THROTTLED_SHARE = 0.02
SWAPPED_BYTES = 2**24
# The kernel counts CPU time in ticks, which says little about a shorter span.
_SHORTEST_WATCH_S = 0.5
_NOISY_SPREAD = 1.25
_DRIFT = 1.15
_SAYS_COMPILED = re.compile(r"(?<!un)(?<!no.)(?<!not.)(?<!non.)(?<!without.)compile", re.IGNORECASE)
_SLOWING_VARIABLES = {
    "CUDA_LAUNCH_BLOCKING": "makes every kernel launch wait",
    "HIP_LAUNCH_BLOCKING": "makes every kernel launch wait",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "turns torch's caching allocator off",
    "PYTORCH_ENABLE_MPS_FALLBACK": "lets operators move to the CPU unseen",
    "TORCHDYNAMO_DISABLE": "turns torch.compile off",
    "TORCH_COMPILE_DISABLE": "turns torch.compile off",
    "TRITON_INTERPRET": "interprets Triton kernels",
    "NUMBA_ENABLE_CUDASIM": "simulates Numba's kernels",
    "NUMBA_DISABLE_JIT": "interprets Numba's kernels",
    "PYTHONDEVMODE": "slows Python down",
    "PYTHONTRACEMALLOC": "slows Python down",
}


def run_warnings(results: Results, is_one_of_several: bool) -> list[str]:
    threads = max(arm.threads for arm in results.plan.backends)
    nodes = [f"On {name}: {text}" for name, each in results.nodes.items() for text in machine_warnings(each, threads)]
    own = machine_warnings(results.environment, threads) if results.plan.launcher == "local" else ()
    where = f'In "{results.plan.suite}": ' * is_one_of_several
    return [*own, *nodes, *(where + text for text in (*_function_warnings(results), *_row_warnings(results)))]


def _function_warnings(results: Results) -> Iterator[str]:
    if results.plan.of_functions:
        who = "arms and their rounds" if len(results.plan.backends) > 1 else "rounds"
        yield (
            f"The {who} share one process, with its caches, allocator and compiled code, so the intervals leave out "
            "what differs between processes. `speechbench run` with a backend file isolates them."
        )
        yield from arm_warnings(results)


def arm_warnings(results: Results) -> list[str]:
    """Of functions that are not what their labels say."""
    found = [
        f"{one.label} and {other.label} are the same object, so their ratio can only be noise."
        for one, other in itertools.combinations(results.plan.backends, 2)
        if one.source == other.source
    ]
    cases: dict[str, list[Row]] = {}
    compiled_somewhere = {row.backend for row in results.results if row.compiled_graphs}
    for row in results.results:
        cases.setdefault(row.case, []).append(row)
        if row.compiled_graphs == [] and row.backend in compiled_somewhere:
            found.append(f"{row.backend} runs eagerly in some cases: torch.compile may have hit its recompile limit.")
        elif row.compiled_graphs == [] and _SAYS_COMPILED.search(row.backend):
            found.append(f"{row.backend} executes no graph of torch.compile, which compiles only a module's forward.")
    for one, other in (pair for rows in cases.values() for pair in itertools.combinations(rows, 2)):
        graphs, others = set(one.compiled_graphs or ()), set(other.compiled_graphs or ())
        if graphs & others:
            found.append(
                f"{one.backend} and {other.backend} run {'partly ' * (graphs != others)}the same compiled code. "
                "If one was compiled in place, give each a model of its own."
            )
    return list(dict.fromkeys(found))


def machine_warnings(environment: Environment, threads: int) -> Iterator[str]:
    cpus = environment.usable_cpus or threads
    allowed = min(cpus, environment.cpu_quota or cpus)
    if threads > max(allowed, 1):
        yield f"{threads} threads share {allowed:g} CPUs. Use --threads {max(int(allowed), 1)}."
    if environment.on_battery:
        yield "The machine runs on its battery, which may slow it down. Plug it in."
    if environment.cpu_governor in ("powersave", "conservative"):
        yield f"The CPU governor is {environment.cpu_governor}, so the clock may vary. Set it to performance."
    for name, effect in _SLOWING_VARIABLES.items():
        if environment.variables.get(name, "0") not in ("", "0"):
            yield f"{name} is set, which {effect}. Unset it."
    seen = environment.conditions
    if seen.swapped_bytes > SWAPPED_BYTES:
        yield f"The machine swapped {format_size(seen.swapped_bytes)} out. Free some memory, or use a smaller batch."
    if seen.timed_s < _SHORTEST_WATCH_S:
        return
    busy = seen.other_cpu_s / seen.timed_s
    if busy > max(cpus - threads, 0) + _BUSY_CPUS:
        yield f"Other processes kept {busy:.1f} of {cpus} CPUs busy. Close them: times suffer more than ratios."
    if seen.steal_s > _STOLEN_SHARE * seen.timed_s * cpus:
        share = seen.steal_s / seen.timed_s / cpus
        yield f"The hypervisor took {share:.0%} of the CPU time. Use more --rounds, or a dedicated machine."
    if seen.throttled_s > _THROTTLED_SHARE * seen.timed_s:
        yield f"The CPU quota held the run back for {seen.throttled_s:.1f} s. Use fewer --threads."


def _row_warnings(results: Results) -> Iterator[str]:
    def backends(test: Callable[[Row], object]) -> str:
        return ", ".join(dict.fromkeys(row.backend for row in results.results if row.status == "ok" and test(row)))

    if results.plan.in_process:
        yield "This ran in speechbench's own process, with profiler ranges on. Its time is not for ranking."
    if unfinished := sum(not row.finished for row in results.results):
        yield f"The run is incomplete: {unfinished} of {len(results.results)} rows lack a part. Use --resume."
    if names := backends(lambda row: row.back_to_back_rounds):
        yield (
            f"These did not fit in memory together, and ran back to back instead of taking turns: {names}. "
            "Noise moves their ratios more."
        )
    if names := backends(_never_settled):
        yield f"Times were still falling after the warm-up for {names}. Use more --seconds."
    if names := backends(_is_noisy):
        yield f"Rounds differ by over {_NOISY_SPREAD - 1:.0%} for {names}. Use more --rounds, or a quieter machine."
    if names := backends(lambda row: row.profile and row.profile.error):
        yield f"The profile failed for {names}; its cause stands in the report."


def _is_noisy(row: Row) -> bool:
    medians = process_medians(row.rounds)
    return max(medians) > _NOISY_SPREAD * min(medians)


def _never_settled(row: Row) -> bool:
    """By the warm-up's own account, or by samples that fall in every process. One noisy round is not enough."""
    thirds = [(each[: len(each) // 3], each[-(len(each) // 3) :]) for each in row.rounds if len(each) >= 9]
    falling = len(thirds) > 1 and all(median(first) > _DRIFT * median(last) for first, last in thirds)
    return falling or 2 * row.unsettled_rounds > len(row.rounds)
