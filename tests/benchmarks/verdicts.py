"""How often each tool's verdict is wrong: `make verdict-benchmark`. It prints figures, and judges nothing.

A trial times the same work twice, and once with 15% more of it. Trials are kept in --out, and are not repeated.
The work has one thread: a spinning pool that loses a CPU becomes so erratic that no tool can tell anything.
"""

import argparse
import functools
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from speechbench.analysis.gate import Contest, gate
from speechbench.analysis.statistics import paired_speedup, process_medians, unpaired_speedup
from speechbench.plan.margins import GATE_ROUNDS, MARGIN
from speechbench.results.storage import load_results

HERE = Path(__file__).parent
REPEATS = {"first": 20, "second": 20, "slowed": 23}
SETUP = f"import sys; sys.path.append({str(HERE)!r}); from verdict_work import MATRIX, work"
# One thread that never rests, and that uses the memory bus too.
COMPETITOR = "import numpy as np\na, b = np.ones((300, 300)), np.ones(2**23)\nwhile True: a @ a; b.copy()"
ROUNDS = {"idle": 6, "loaded": 8}


def run(*words):
    return subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, text=True).stdout


def by_speechbench(folder, rounds):
    flags = [f"--backend={label}={HERE / 'verdict_work.py'}" for label in REPEATS]
    flags += [f"--option={label}.repeats={repeats}" for label, repeats in REPEATS.items()]
    run(
        "-m",
        "speechbench",
        "run",
        "selftest",
        "--device=cpu",
        f"--rounds={rounds}",
        *flags,
        "--resume",
        "--out",
        folder,
    )
    return {"speechbench": [row.vs_baseline.verdict for row in load_results(folder).results[1:]]}


def by_pyperf(folder, rounds):
    for label, repeats in REPEATS.items():
        (folder / f"{label}.json").unlink(missing_ok=True)
        run("-m", "pyperf", "timeit", "--fast", "-s", SETUP, f"work(MATRIX, {repeats})", "-o", folder / f"{label}.json")

    def verdict(label, *flags):
        said = run("-m", "pyperf", "compare_to", *flags, folder / "first.json", folder / f"{label}.json")
        return next((word for word in ("faster", "slower") if f"x {word}" in said), "not significant")

    variants = {"pyperf --fast": [], "the same, --min-speed 5": ["--min-speed=5"]}
    return {name: [verdict(label, *flags) for label in list(REPEATS)[1:]] for name, flags in variants.items()}


def by_torch(folder, rounds):
    """It gives no verdict, so its medians are held against the same margin."""
    timer = f"Timer(f'work(MATRIX, {{repeats}})', {SETUP!r}).blocked_autorange(min_run_time=1)"
    program = f"from torch.utils.benchmark import Timer\nfor repeats in {list(REPEATS.values())}: print({timer}.median)"
    first, *others = map(float, run("-c", program).split())
    ratios = [other / first for other in others]
    verdicts = ["slower" if r > 1 + MARGIN else "faster" if r < 1 / (1 + MARGIN) else "equivalent" for r in ratios]
    return {"torch.utils.benchmark": verdicts}


def under_load(jobs):
    """Each CPU runs one job at a time, and shares itself with a competing process."""
    waiting, done = list(enumerate(jobs)), {}

    def lane(cpu):
        os.sched_setaffinity(0, {cpu})  # Of this thread, and so of all that it starts.
        with subprocess.Popen([sys.executable, "-c", COMPETITOR]) as competitor:
            try:
                while waiting:
                    index, job = waiting.pop(0)
                    done[index] = job()
            finally:
                competitor.kill()

    cpus = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(cpus)) as lanes:
        list(lanes.map(lane, cpus))
    return [done[index] for index in range(len(jobs))]


def trial(folder, tool, rounds):
    """Each way of judging, with its two verdicts and the seconds that it took."""
    record = folder / f"{tool.__name__}.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        verdicts = tool(folder, rounds)
        record.write_text(json.dumps({name: [*pair, time.perf_counter() - start] for name, pair in verdicts.items()}))
    return json.loads(record.read_text())


def verdict_table(trials):
    lines = []
    for name in trials[0]:
        same, slowed, seconds = zip(*(each[name] for each in trials))
        false, caught = same.count("faster") + same.count("slower"), slowed.count("slower")
        lines.append(
            [name, f"{false} of {len(trials)}", f"{caught} of {len(trials)}", f"{statistics.median(seconds):.0f} s"]
        )
    return tabulate(lines, ["tool", "itself called faster or slower", "+15% called slower", "a trial"])


def noise(runs):
    def spread(series):
        return f"{math.sqrt(statistics.fmean(statistics.variance(map(math.log, each)) for each in series)):.1%}"

    medians = [[process_medians(row.rounds) for row in rows] for rows in runs]
    ratios = [[a / b for a, b in zip(first, second)] for first, second, _ in medians]
    of_runs = [[rows[0].median_s for rows in runs]]
    return (
        f"Standard deviation between rounds: {spread(first for first, *_ in medians)} in a time, "
        f"{spread(ratios)} in a ratio. Between runs: {spread(of_runs)} in a time."
    )


def gate_table(runs):
    """Paired: all rounds of all trials in order, cut into runs of the gate's length. Stored: each pair of trials."""
    lines = []
    for kind, margin in itertools.product(("paired", "stored"), (0.05, 0.1, 0.2)):
        lines.append([kind, f"{margin:.0%}"])
        for arm in (1, 2):
            if kind == "paired":
                first, other = ([each for rows in runs for each in rows[index].rounds] for index in (0, arm))
                spans = [slice(end - GATE_ROUNDS, end) for end in range(GATE_ROUNDS, len(first) + 1, GATE_ROUNDS)]
                speedups = [paired_speedup(first[span], other[span]) for span in spans]
            else:
                speedups = [unpaired_speedup(a[0].rounds, b[arm].rounds) for a, b in itertools.permutations(runs, 2)]
            outcomes = [gate([Contest("", runs[0][0], runs[0][0], each)], margin).outcome for each in speedups]
            lines[-1].append(" / ".join(str(outcomes.count(each)) for each in ("passed", "inconclusive", "failed")))
    return tabulate(lines, ["gate", "margin", "itself: passed / inconclusive / failed", "+15%: the same"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--conditions", nargs="+", choices=ROUNDS, default=ROUNDS)
    parser.add_argument(
        "--tools", nargs="+", choices=["speechbench", "pyperf", "torch"], default=["speechbench", "pyperf", "torch"]
    )
    parser.add_argument("--out", type=Path, default=Path(f"results/verdicts-{time.strftime('%Y%m%d-%H%M%S')}"))
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    tools = [globals()[f"by_{name}"] for name in arguments.tools]
    for condition in arguments.conditions:
        folders = [arguments.out / condition / str(number) for number in range(arguments.trials)]
        jobs = [functools.partial(trial, each, tool, ROUNDS[condition]) for each in folders for tool in tools]
        found = iter(under_load(jobs) if condition == "loaded" else [job() for job in jobs])
        trials = [{name: said for _ in tools for name, said in next(found).items()} for _ in folders]
        print(f"\n{condition}, {ROUNDS[condition]} rounds\n\n{verdict_table(trials)}", flush=True)
        if by_speechbench in tools and len(folders) > 1:
            runs = [load_results(folder).results for folder in folders]
            print(f"\n{noise(runs)}\n\n{gate_table(runs)}", flush=True)
