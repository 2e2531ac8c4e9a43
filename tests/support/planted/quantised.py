import torch

PRECISION = "int8"


def optimize(model):
    return torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, torch.qint8)
