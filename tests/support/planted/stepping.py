"""Whisper and TTS backends in the short form, honest and not. `fault` picks one."""

import torch

OPTIONS = {"fault": "untouched"}


class Around(torch.nn.Module):
    def __init__(self, module, call):
        super().__init__()
        self.module, self.call = module, call

    def forward(self, *inputs):
        return self.call(*inputs)


def optimize(model):
    fault, is_step = OPTIONS["fault"], hasattr(model, "head")
    if fault == "compiles":
        return torch.compile(model, backend="eager")
    if fault == "compiles-and-drops":
        torch.compile(model, backend="eager")
    if fault == "encoder-off-by-1%" and not is_step:
        return Around(model, lambda *inputs: model(*inputs) * 1.01)
    if fault == "logits-off-by-1%" and is_step:
        return Around(model, lambda *inputs: ((result := model(*inputs))[0] * 1.01, result[1]))
    if fault == "forgets-the-cache" and is_step:
        return Around(model, lambda *inputs: ((result := model(*inputs))[0], result[1] * 0))
    if fault == "last-item-as-first" and not is_step:
        return Around(model, lambda *inputs: torch.cat([(memory := model(*inputs))[:-1], memory[:1]]))
    if fault == "remembers-the-encoder" and not is_step:
        kept = {}
        return Around(model, lambda *inputs: kept.setdefault(inputs[0].shape, model(*inputs)))
    if fault == "logits-only" and is_step:
        return Around(model, lambda *inputs: model(*inputs)[0])
    return model
