"""`speechbench run`."""

# No postponed annotations: typer reads them at every start, and evaluating them costs time.
import sys
from typing import Annotated, Optional

import typer
from typer import Option

from ..plan.request import Request
from .flags import BackendOptions, DeviceName, Dtype, MemoryLimit, Out, Rounds, Texts, Threads, Timeout
from .gating import Bisect, for_bisect


def run(
    suite: Annotated[str, typer.Argument(help="A suite's name, all, or a YAML file with a preset of your own.")],
    preset: Annotated[Optional[str], Option(metavar="P", help="Default: quick.")] = None,
    backend: Annotated[
        Texts,
        Option(metavar="SPEC", help="[LABEL=]NAME[@PYTHON], where NAME may be a .py file. The first is the baseline."),
    ] = None,
    option: BackendOptions = None,
    settings: Annotated[
        Texts, Option("--set", metavar="KEY=V[,V...]", help="Change the work, for every backend. A list is a sweep.")
    ] = None,
    device: DeviceName = None,
    dtype: Dtype = None,
    threads: Threads = None,
    rounds: Rounds = None,
    seconds: Annotated[Optional[float], Option(metavar="S", help="How long a backend is timed in a round.")] = None,
    margin: Annotated[Optional[str], Option(metavar="5%", help="The difference that counts for a verdict.")] = None,
    timeout: Timeout = None,
    memory_limit: MemoryLimit = None,
    profile: Annotated[bool, Option("--profile", help="Also write traces and operator tables.")] = False,
    schedule: Annotated[
        Optional[str], Option(metavar="wait=N,warmup=N,active=N,repeat=N", help="Profile on this schedule.")
    ] = None,
    gate: Annotated[bool, Option("--gate", help="Exit 1 if a backend is slower than the first, 3 if unsure.")] = False,
    bisect: Bisect = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cases and backends, and run nothing.")] = False,
    in_process: Annotated[bool, Option("--in-process", help="Run one backend here, for pdb or Nsight.")] = False,
    resume: Annotated[bool, Option("--resume", help="Do what the run in --out still lacks.")] = False,
    launcher: Annotated[Optional[str], Option(metavar="L", help="local (default), or slurm: a job a case.")] = None,
    partition: Annotated[Optional[str], Option(metavar="NAME", help="Slurm's. Default: its own.")] = None,
    gpus: Annotated[Optional[int], Option(metavar="N", help="For each job. With any, the device is cuda.")] = None,
    time: Annotated[Optional[str], Option(metavar="H:MM:SS", help="For each job, or in minutes. Default: 60.")] = None,
    sbatch: Annotated[Texts, Option(metavar="KEY[=VALUE]", help="An option of sbatch, such as mem=32G.")] = None,
    out: Out = None,
) -> None:
    """Run a suite, print its table, and write its reports."""
    from .running import run_request

    request = Request(
        suite=suite,
        preset=preset,
        backends=backend or (),
        options=option or (),
        settings=settings or (),
        device=device,
        dtype=dtype,
        threads=threads,
        rounds=rounds,
        seconds=seconds,
        margin=margin,
        timeout=timeout,
        memory_limit=memory_limit,
        profile=profile,
        schedule=schedule,
        in_process=in_process,
        gate=gate or bisect,
        launcher=launcher,
        partition=partition,
        gpus=gpus,
        time=time,
        sbatch=sbatch or (),
    )
    sys.exit(for_bisect(bisect, lambda: run_request(request, out, resume, dry_run, bisect)))
