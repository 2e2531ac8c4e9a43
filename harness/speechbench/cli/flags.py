"""The flags that several verbs share. No postponed annotations: typer reads them at every start."""

from pathlib import Path
from typing import Annotated, Optional

from typer import Option

Texts = Optional[list[str]]

BackendOptions = Annotated[
    Texts, Option(metavar="LABEL.KEY=VALUE", help="How one backend runs: device, dtype, threads, env.NAME, or its own.")
]
DeviceName = Annotated[Optional[str], Option(metavar="D", help="cpu, cuda, cuda:1, mps, xpu. Default: the best.")]
Dtype = Annotated[Optional[str], Option(metavar="T", help="fp32 (default), fp16 or bf16.")]
Threads = Annotated[Optional[int], Option(metavar="N", help="Default: the cores that may be used.")]
Rounds = Annotated[Optional[int], Option(metavar="N", help="Fresh processes for each backend.")]
Timeout = Annotated[Optional[float], Option(metavar="SECONDS", help="For any one call. Default: 600.")]
MemoryLimit = Annotated[Optional[str], Option(metavar="4GiB", help="For a worker. Default: what is free.")]
Large = Annotated[bool, Option("--large", help="Also the cases that are too large for a laptop.")]
Out = Annotated[Optional[Path], Option(metavar="DIR", help="Default: a new folder under results/.")]
