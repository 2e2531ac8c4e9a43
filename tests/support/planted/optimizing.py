"""Band-split backends in the short form, honest and not. `fault` picks one. They compile little, to be quick."""

import copy

import torch

from speechbench.worker.timing import is_timed

OPTIONS = {"fault": "untouched"}


def compiled(function):
    return torch.compile(function, backend="eager", dynamic=False)


class After(torch.nn.Module):
    """The network, and then `finish(mask, the number of this call)`."""

    def __init__(self, network, finish):
        super().__init__()
        self.network, self.finish, self.calls = network, finish, 0

    def forward(self, spectrum):
        self.calls += 1
        return self.finish(self.network(spectrum), self.calls)


def broken_in_two(mask):
    doubled = mask * 2
    torch._dynamo.graph_break()
    return doubled / 2


def failing_compiler(graph, inputs):
    raise RuntimeError("this compiler gives up")


def optimize(model):
    fault, once = OPTIONS["fault"], None
    if fault in ("compiles", "discards", "first-call-only", "new-shapes", "compiles-late"):
        once = compiled(broken_in_two)
    if fault == "compiles":
        return After(model, lambda mask, _: once(mask))
    if fault == "in-place":
        model.transformer[0].compile(backend="eager")
    if fault == "first-call-only":
        return After(model, lambda mask, call: once(mask) if call == 1 else mask)
    if fault == "gives-up":
        torch._dynamo.config.suppress_errors = True
        failing = torch.compile(broken_in_two, backend=failing_compiler)
        return After(model, lambda mask, _: failing(mask))
    if fault == "new-shapes":
        return After(model, lambda mask, call: mask + 0 * sum(once(torch.ones(n)).sum() for n in range(1, 12)))
    if fault == "compiles-late":
        return After(model, lambda mask, _: mask + 0 * once(torch.ones(2 + is_timed())).sum())
    if fault == "copy":
        return copy.deepcopy(model)
    if fault == "rescales-in-place":  # Other weights for the same function, as a quantiser's smoothing leaves.
        norm, linear = model.band_split[0]
        norm.weight.data *= 2
        linear.weight.data /= 2
    if fault == "skips-a-layer":
        model.transformer[0].over_bands = torch.nn.Identity()
    if fault == "wrong-band":
        model.band_split[3][1].weight.data *= 1.1
    if fault == "wrong-mask":
        model.mask_estimator[60][0].weight.data *= 1.1
    if fault == "one-percent":
        return After(model, lambda mask, _: mask * 1.01)
    return None if fault == "returns-nothing" else model
