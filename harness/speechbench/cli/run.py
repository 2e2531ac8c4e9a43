"""`speechbench run`."""

# No postponed annotations: typer reads them at every start, and evaluating them costs time.
import sys
from pathlib import Path
from typing import Annotated, Optional

import typer
from typer import Option

from ..plan.request import Request

_Texts = Optional[list[str]]


def run(
    suite: Annotated[str, typer.Argument(help="A suite's name, all, or a YAML file with a preset of your own.")],
    preset: Annotated[Optional[str], Option(metavar="P", help="Default: quick.")] = None,
    backend: Annotated[
        _Texts,
        Option(metavar="SPEC", help="[LABEL=]NAME[@PYTHON], where NAME may be a .py file. The first is the baseline."),
    ] = None,
    option: Annotated[
        _Texts,
        Option(metavar="LABEL.KEY=VALUE", help="How one backend runs: device, dtype, threads, env.NAME, or its own."),
    ] = None,
    settings: Annotated[
        _Texts, Option("--set", metavar="KEY=V[,V...]", help="Change the work, for every backend. A list is a sweep.")
    ] = None,
    device: Annotated[
        Optional[str], Option(metavar="D", help="cpu, cuda, cuda:1, mps, xpu. Default: the best.")
    ] = None,
    dtype: Annotated[Optional[str], Option(metavar="T", help="fp32 (default), fp16 or bf16.")] = None,
    threads: Annotated[Optional[int], Option(metavar="N", help="Default: the cores that may be used.")] = None,
    rounds: Annotated[Optional[int], Option(metavar="N", help="Fresh processes for each backend.")] = None,
    seconds: Annotated[Optional[float], Option(metavar="S", help="How long a backend is timed in a round.")] = None,
    margin: Annotated[Optional[str], Option(metavar="5%", help="The difference that counts for a verdict.")] = None,
    timeout: Annotated[Optional[float], Option(metavar="SECONDS", help="For any one call. Default: 600.")] = None,
    memory_limit: Annotated[Optional[str], Option(metavar="4GiB", help="For a worker. Default: what is free.")] = None,
    profile: Annotated[bool, Option("--profile", help="Also write traces and operator tables.")] = False,
    schedule: Annotated[
        Optional[str], Option(metavar="wait=N,warmup=N,active=N,repeat=N", help="Profile on this schedule.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the cases and backends, and run nothing.")] = False,
    in_process: Annotated[bool, Option("--in-process", help="Run one backend here, for pdb or Nsight.")] = False,
    resume: Annotated[bool, Option("--resume", help="Do what the run in --out still lacks.")] = False,
    out: Annotated[Optional[Path], Option(metavar="DIR", help="Default: a new folder under results/.")] = None,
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
    )
    sys.exit(run_request(request, out, resume, dry_run))
