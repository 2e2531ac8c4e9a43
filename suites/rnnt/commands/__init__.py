"""The verbs that know this suite. They are imported at every start, so each imports its work only when it runs."""

from pathlib import Path
from typing import Annotated, Optional

from typer import Argument, Option

from speechbench.cli.flags import BackendOptions, DeviceName, Dtype, Out, Texts, Threads
from speechbench.plan.request import Request


def shapes(
    manifest: Annotated[
        str, Argument(help="A lhotse cut set, NeMo manifest, Kaldi folder, CSV, Parquet or `datasets` table.")
    ],
    out: Annotated[Optional[Path], Option(metavar="FILE.csv", help="The table for `--set shapes=FILE.csv`.")] = None,
    frame_rate: Annotated[float, Option(metavar="HZ", help="Feature frames a second.")] = 100,
    subsampling: Annotated[int, Option(metavar="N", help="The encoder's.")] = 4,
    rounding: Annotated[
        Optional[str], Option(metavar="RULE", help="conv (unpadded convolutions, as in icefall), up (NeMo) or down.")
    ] = None,
    sentencepiece: Annotated[Optional[Path], Option(metavar="MODEL", help="Default: a label is a character.")] = None,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="For the padding's table.")] = 30,
    max_frames: Annotated[int, Option(metavar="N", min=1, help="Likewise.")] = 10_000,
) -> None:
    """Turn a corpus into the (T, U) table that the rnnt suite takes, and describe it. No audio is decoded."""
    from .lengths import Lengths
    from .tabulating import tabulate_corpus

    print(
        tabulate_corpus(
            manifest, out, Lengths(frame_rate, subsampling, rounding, sentencepiece), batch_size, max_frames
        )
    )


def fit(
    suite: Annotated[str, Argument(help="rnnt.")],
    memory: Annotated[str, Option(metavar="8GiB", help="For the step: its inputs, and the peak that it adds.")],
    by: Annotated[str, Option(metavar="KEY", help="What to size: batch_size or max_frames.")] = "batch_size",
    settings: Annotated[Texts, Option("--set", metavar="KEY=V", help="shapes, vocab or dim.")] = None,
    backend: Annotated[Texts, Option(metavar="SPEC", help="[LABEL=]NAME[@PYTHON]. Default: the suite's.")] = None,
    option: BackendOptions = None,
    device: DeviceName = None,
    dtype: Dtype = None,
    threads: Threads = None,
    longest_step: Annotated[
        float, Option(metavar="SECONDS", min=0.001, help="A batch that would take longer is estimated, and not run.")
    ] = 300,
    out: Out = None,
) -> None:
    """Find each backend's largest batch whose worst case fits in memory, and the hours that an epoch would take."""
    from .fitting import fit_backends

    flags = {"backends": backend or (), "options": option or (), "settings": settings or ()}
    request = Request(suite, "quick", device=device, dtype=dtype, threads=threads, **flags)  # type: ignore[arg-type]
    raise SystemExit(fit_backends(request, memory, by, longest_step, out))
