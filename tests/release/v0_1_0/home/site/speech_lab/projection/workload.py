import numpy as np
import torch

from speechbench import Backend, Workload, stage
from speechbench.contract.accuracy import relative_errors
from speechbench.contract.workload import frozen_random

ITEMS = 2
PROJECTED_WIDTH = 4


class Step(Backend):
    def __init__(self, setup, project):
        super().__init__(setup)
        self.project = project
        self.weight = setup.tensor(setup.weights["weight"])

    def step(self, batch):
        with stage("project"):
            return {"projected": self.project(batch["frames"], self.weight)}

    def state(self):
        return {"weight": self.weight}


class Product(torch.nn.Module):
    def forward(self, frames, weight):
        return frames @ weight


class Projection(Workload):
    per_item = frozenset({"projected"})

    def __init__(self, case):
        super().__init__(case)
        self.lengths, self.width = case.data["lengths"], case.params["width"]
        self.batches = len(self.lengths)

    def weights(self):
        return {"weight": frozen_random("weight").uniform(-1, 1, (self.width, PROJECTED_WIDTH)).astype(np.float32)}

    def inputs(self, batch, variant):
        shape = (ITEMS, self.lengths[batch], self.width)
        return {"frames": frozen_random(batch, variant).uniform(-1, 1, shape).astype(np.float32)}

    def reference(self, inputs, dtype, device):
        if inputs["frames"].shape[1] > self.case.params["largest_reference"]:
            raise MemoryError
        frames, weight = (torch.tensor(array, dtype=dtype) for array in (inputs["frames"], self.weights()["weight"]))
        return {"projected": (frames @ weight).double().numpy()}

    def adapt(self, functions, setup):
        return Step(setup, functions.function("project"))

    def optimized(self, optimizer, setup):
        optimizer.require(["forward"])
        example = (setup.tensor(self.inputs(0, 0)["frames"]), setup.tensor(setup.weights["weight"]))
        return Step(setup, optimizer.optimize(Product(), example))

    def tolerance(self, output):
        return 0.003

    def int8_tolerance(self, output):
        return 0.25

    def errors(self, backend, answer, expected):
        """The sign does not count."""
        return {"magnitude": self.magnitude_error(answer, expected)}

    def eager_errors(self, eager, expected):
        """It is far more than bf16's real error, so that its effect on the limit shows."""
        return {"magnitude": 0.125}

    def stage_errors(self, backend, inputs, expected):
        beginning = self.call(backend, inputs["frames"][:, :3])
        return {"first frames": self.magnitude_error(beginning, {"projected": expected["projected"][:, :3]})}

    def further_errors(self, backend, inputs, expected):
        return {"silence": float(np.abs(self.call(backend, np.zeros_like(inputs["frames"]))["projected"]).max())}

    def counters(self):
        return {"frames": ITEMS * sum(self.lengths) / self.batches}

    def work(self, backend):
        if not self.case.params["counts_work"]:
            return {}
        return {"flops": 2 * self.counters()["frames"] * self.width * PROJECTED_WIDTH}

    def metrics(self, backend, answer, expected, errors):
        same_signs = np.sign(answer["projected"]) == np.sign(expected["projected"])
        return {"same_signs": float(same_signs.mean()), "kinds_of_error": len(errors)}

    def record(self, backend, inputs, answer):
        items, frames, _ = answer["projected"].shape
        return {"vectors": items * frames, "width": inputs["frames"].shape[2]}

    def call(self, backend, frames):
        return backend.read(backend.step(backend.prepare(backend.place({"frames": frames}))))

    def magnitude_error(self, answer, expected):
        got, right = ({"projected": np.abs(arrays["projected"])} for arrays in (answer, expected))
        return relative_errors(got, right, self.per_item)["projected"]
