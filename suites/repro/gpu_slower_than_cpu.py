"""Whisper was slower on a GPU than on the CPU, by one cold run of each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from speechbench.experiment import Experiment, Plan
from speechbench.report.toolkit import cells, stage_seconds
from speechbench.results.model import Exhibit, Outcome, Reproduction, Results, Row

from .common import measured, ratio_of, row_of

REPORTED = (
    "A Whisper (medium) in Rust took 49.7 s on WebGPU and 19.5 s on the CPU of an M1, in one cold run each; tiny was "
    "about 3 times slower too. A hand-written STFT and the missing KV cache were suspected (Gadersd/whisper-burn)."
)
_REPORTED_S = (19.5, 49.7)
#: Seeded weights, tokens, and rounds.
_SIZES = {"smoke": ("micro", 8, 2), "quick": ("tiny", 24, 3), "full": ("medium", 64, 4)}
_STAGES = ("features", "encoder", "prefill", "decode")
# A suspect that costs less of the step than this cannot make it 2.5 times as long.
_NOTABLE_SHARE = 0.1
_SOFTWARE = "software adapter"


def reproduce(experiment: Experiment) -> tuple[Reproduction, list[Results]]:
    size, tokens, rounds = _SIZES[experiment.preset]
    has_accelerator = experiment.device != "cpu"
    # A software adapter takes half a minute for whisper-tiny's encoder, so WebGPU is met on the micro model first.
    micro = None if has_accelerator else _whisper(experiment, "micro", tokens, rounds, {"webgpu": "webgpu"}, [])
    trial = experiment.run("whisper micro", micro) if micro and not micro.backends[1].refusal else None
    webgpu = row_of(trial, "webgpu") if trial else None
    others, options = {"cpu-no-cache": "torch"}, ["cpu-no-cache.device=cpu", "cpu-no-cache.kv_cache=false"]
    if has_accelerator:
        others |= {"gpu": "torch", "gpu-no-cache": "torch"}
        options.append("gpu-no-cache.kv_cache=false")
    elif webgpu and webgpu.status == "ok" and webgpu.mark != _SOFTWARE:
        others["gpu"] = "webgpu"
    main = experiment.run("whisper", _whisper(experiment, size, tokens, rounds, others, options))
    front_end = [
        "op=stft",
        "sample_rate=16000",
        "n_fft=400",
        "hop_length=160",
        f"seconds={3 if size == 'micro' else 30}",
    ]
    stft = experiment.run(
        "stft",
        experiment.plan(
            "stft", preset="smoke", settings=[*front_end, "batch_size=1"], backends=["torch", "conv"], rounds=rounds
        ),
    )

    contest: tuple[Row, Row] | None = None
    if "gpu" in others:
        contest = measured(main, "cpu"), measured(main, "gpu")
    elif trial and webgpu and webgpu.status == "ok":
        contest = measured(trial, "cpu"), webgpu
    suspects = [*_device_suspects(contest), *_code_suspects(main, stft, "gpu" if has_accelerator else "cpu")]
    runs = [main, *([trial] if trial else []), stft]
    rows = [row for results in runs[:-1] for row in results.results if row.status == "ok"]
    obstacle = webgpu.reason if webgpu else micro and micro.backends[1].refusal and micro.backends[1].refusal.reason
    outcome, verdict = _verdict(contest, obstacle or "")
    reproduction = Reproduction(
        name="gpu-slower-than-cpu",
        reported=REPORTED,
        exhibits=[
            _cold_and_warm(contest),
            _stages(rows),
            Exhibit(title="The suspects", header=["suspect", "finding", "evidence", ""], rows=suspects, name_columns=4),
        ],
        outcome=outcome,
        conclusion=[verdict, *_findings(suspects)],
    )
    return reproduction, runs


def _whisper(
    experiment: Experiment, size: str, tokens: int, rounds: int, others: dict[str, str], options: list[str]
) -> Plan:
    return experiment.plan(
        "whisper",
        preset="random",
        settings=[f"model=random-{size}", f"tokens={tokens}", "clips=1"],
        backends=["cpu=torch", *(f"{label}={name}" for label, name in others.items())],
        options=["cpu.device=cpu", *options],
        rounds=rounds,
        seconds=0.5,
    )


def _cold_s(row: Row) -> float:
    return (row.load_s or 0.0) + (row.first_call_s or 0.0)


def _name(row: Row) -> str:
    return "WebGPU on a software adapter" if row.mark == _SOFTWARE else f"{row.backend} ({row.device})"


def _verdict(contest: tuple[Row, Row] | None, obstacle: str) -> tuple[Outcome, str]:
    if contest is None:
        return "needs hardware that is absent", f"There is no accelerator, and no WebGPU adapter. {obstacle}"
    cpu, gpu = contest
    cold, warm = _cold_s(gpu) / _cold_s(cpu), (gpu.median_s or 0.0) / (cpu.median_s or 1.0)
    text = f"{_name(gpu)} takes {cells.ratio(cold)}× the CPU's time cold, and {cells.ratio(warm)}× warm."
    if gpu.mark == _SOFTWARE:
        text += (
            " That adapter runs on this CPU, and on the micro model: it shows the method, and says nothing of a GPU."
        )
    return "reproduced" if cold > 1 + _NOTABLE_SHARE else "not reproduced here", text


def _cold_and_warm(contest: tuple[Row, Row] | None) -> Exhibit:
    lines = {"reported: one cold run": _REPORTED_S}
    if contest:
        cpu, gpu = contest
        lines["as reported, here: loading and one call"] = (_cold_s(cpu), _cold_s(gpu))
        lines["of that, the call"] = (cpu.first_call_s or 0.0, gpu.first_call_s or 0.0)
        lines["as it should be: warm"] = (cpu.median_s or 0.0, gpu.median_s or 0.0)
    return Exhibit(
        title="Cold against warm",
        header=["measurement", "CPU", _name(contest[1]) if contest else "GPU", "its time / the CPU's"],
        rows=[[name, *map(cells.seconds, pair), f"{cells.ratio(pair[1] / pair[0])}×"] for name, pair in lines.items()],
        caption="The reported device is an M1's GPU. Here WebGPU runs the "
        "encoder alone, and its first call exports it.",
    )


def _stages(rows: Sequence[Row]) -> Exhibit:
    return Exhibit(
        title="Stage by stage, with the cache on and off",
        header=["model", "backend", *_STAGES, "warm step", "speed-up (95%)"],
        rows=[
            [
                str(row.params["model"]),
                cells.backend_title(row, "fp32"),
                *(cells.seconds(row.stages.get(name)) for name in _STAGES),
                cells.seconds(row.median_s),
                ratio_of(row),
            ]
            for row in rows
        ],
        name_columns=2,
    )


def _findings(suspects: Sequence[Sequence[str]]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, finding, _ in suspects:
        names.setdefault(finding, []).append(name)
    return [f"{finding.capitalize()}: {'; '.join(each)}." for finding, each in names.items()]


def _finding(share: float) -> str:
    return "convicted" if share > _NOTABLE_SHARE else "cleared"


def _device_suspects(contest: tuple[Row, Row] | None) -> Iterator[list[str]]:
    if contest is None:
        return
    cpu, gpu = contest
    start_s = (_cold_s(gpu) - (gpu.median_s or 0.0)) - (_cold_s(cpu) - (cpu.median_s or 0.0))
    evidence = (
        f"The device's start costs {cells.seconds(start_s)} more than the "
        f"CPU's, of a cold {cells.seconds(_cold_s(gpu))}."
    )
    yield ["the cold start", _finding(start_s / _cold_s(gpu)), evidence]
    own, theirs = stage_seconds(gpu), stage_seconds(cpu)
    worst = max(own, key=lambda name: own[name] - theirs.get(name, 0.0))
    evidence = (
        f"Warm, it loses most in {worst}: {cells.seconds(own[worst])} against {cells.seconds(theirs.get(worst))}."
    )
    is_slower = gpu.vs_baseline is not None and gpu.vs_baseline.verdict == "slower"
    is_unsure = gpu.vs_baseline is None or gpu.vs_baseline.verdict == "inconclusive"
    finding = "undecided" if is_unsure else "convicted" if is_slower else "cleared"
    yield ["the device's kernels", finding, evidence if is_slower else f"Warm, its speed-up is {ratio_of(gpu)}."]


def _code_suspects(main: Results, stft: Results, label: str) -> Iterator[list[str]]:
    cached, uncached = measured(main, label), measured(main, f"{label}-no-cache")
    step_s, longer_s = cached.median_s or 0.0, uncached.median_s or 0.0
    evidence = f"The step takes {cells.seconds(longer_s)} without it, and {cells.seconds(step_s)} with it."
    yield [f"the missing KV cache (on {cached.device})", _finding(1 - step_s / longer_s), evidence]
    by_hand, fft = (measured(stft, name).median_s or 0.0 for name in ("conv", "torch"))
    evidence = (
        f"As a matrix product it takes {cells.seconds(by_hand)}, and as an FFT {cells.seconds(fft)}: "
        f"the difference is {(by_hand - fft) / longer_s:.1%} of the step without a cache."
    )
    yield ["the hand-written STFT", _finding((by_hand - fft) / longer_s), evidence]
