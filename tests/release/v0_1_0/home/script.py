"""A user's script that times functions of its own. It saves its comparison in the folder that it is given."""

import sys

import torch

import speechbench

BRIEFLY = {"rounds": 2, "seconds": 0.002}
waits = []


def energy(wave):
    with speechbench.stage("square"):
        squares = wave**2
    with speechbench.stage("sum"):
        return squares.sum()


single = speechbench.measure(
    energy,
    label="energy of ones",
    inputs=(torch.ones(100),),
    device="cpu",
    synchronize=lambda: waits.append(1),
    **BRIEFLY,
)
found = speechbench.compare(
    {"squares": energy, "dot": lambda wave: wave @ wave, "absolute": lambda wave: wave.abs().sum()},
    sweep={"samples": [100, 400]},
    inputs=lambda samples: torch.linspace(-1, 1, samples),
    tolerance=1e-4,
    margin=0.1,
    **BRIEFLY,
)
found.save(sys.argv[1])

try:
    found.row("dott", samples=100)
except speechbench.UsageError as error:
    refusal = str(error)
