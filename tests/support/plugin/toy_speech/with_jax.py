"""JAX returns at once and computes on threads of its own, even on a CPU."""

import jax

from speechbench import Backend

from .eager import power


class WithJax(Backend):
    function = staticmethod(jax.jit(power))
    pending = None

    def place(self, inputs):
        return jax.block_until_ready(jax.device_put(inputs, jax.devices("cpu")[0]))

    def step(self, batch):
        self.pending = self.function(batch["matrix"])
        return {"power": self.pending}

    def synchronize(self):
        if self.setup.options["waits"]:
            jax.block_until_ready(self.pending)


BACKEND = WithJax
