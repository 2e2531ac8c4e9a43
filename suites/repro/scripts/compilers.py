"""Whether a backend of torch.compile works here."""

from __future__ import annotations

import torch

from speechbench.worker.scripting import Job, describe, sentence


def obstacle_to(job: Job, compiler: str) -> str | None:
    device = job["arm"]["device"]
    if not device.startswith("cuda"):
        return f"it needs a CUDA GPU, and the device is {device}."
    try:
        layer = torch.nn.Linear(64, 64, device=device).eval()
        with torch.no_grad():
            torch.compile(layer, backend=compiler)(torch.ones(2, 64, device=device)).cpu()
    except Exception as error:
        return sentence(describe(error))
    return None
