from typing import Annotated

import typer

from speechbench import UsageError


def count_frames(seconds: float, rate: Annotated[int, typer.Option(help="Frames per second.")] = 100):
    """Say how many frames a clip has."""
    if rate < 1:
        raise UsageError("--rate must be positive.")
    print(round(seconds * rate))
