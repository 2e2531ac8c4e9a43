"""The work that every tool times. It is numpy's, since pyperf would spend most of its time importing torch."""

import numpy as np

from speechbench import Backend

OPTIONS = {"repeats": 20}
MATRIX = np.random.RandomState(0).normal(0, 1 / 16, (256, 256)).astype(np.float32)


def work(matrix, repeats):
    for _ in range(repeats):
        result = np.tanh(matrix @ matrix.T)
        gradient = 2 * (1 - result * result) @ matrix
    return {"result": result, "gradient": gradient}


class BACKEND(Backend):
    def place(self, inputs):
        return inputs

    def step(self, batch):
        return work(batch["matrix"], OPTIONS["repeats"])
