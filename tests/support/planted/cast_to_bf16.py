import torch

PRECISION = "bf16"


def optimize(model):
    return model.to(torch.bfloat16)
