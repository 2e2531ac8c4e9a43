import numpy as np
import torch

from speechbench import Backend, Workload
from speechbench.contract.workload import frozen_random

from .eager import power


class Power(Workload):
    def inputs(self, batch, variant):
        size = self.case.params["size"]
        return {"matrix": (frozen_random(variant).standard_normal((size, size)) / size**0.5).astype(np.float32)}

    def reference(self, inputs, dtype, device):
        if self.case.params["size"] > self.case.params["largest_reference"]:
            raise MemoryError
        return {"power": power(torch.tensor(inputs["matrix"], dtype=dtype)).double().numpy()}

    def adapt(self, functions, setup):
        function = functions.function("power")

        class Step(Backend):
            def step(self, batch):
                return {"power": function(batch["matrix"])}

        return Step(setup)

    def tolerance(self, output):
        return 1e-4
