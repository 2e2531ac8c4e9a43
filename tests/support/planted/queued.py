"""An RNN-T backend that computes on a thread of its own, which it starts when it is imported."""

import queue
import threading
import time

import torch

from speechbench_suites.rnnt.loss import rnnt_loss as exact

OPTIONS = {"fault": "waits"}
jobs = queue.Queue()


def work():
    while True:
        logits, rest, losses, gradient = jobs.get()
        time.sleep(0.02)
        result = exact(logits, *rest)
        losses[:], gradient[:] = result.detach().numpy(), torch.autograd.grad(result.sum(), logits)[0].numpy()
        jobs.task_done()


threading.Thread(target=work, daemon=True).start()


class Queued(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, *rest):
        losses, ctx.gradient = torch.zeros(len(logits)), torch.zeros_like(logits)
        jobs.put((logits.detach().requires_grad_(), rest, losses.numpy(), ctx.gradient.numpy()))
        return losses

    @staticmethod
    def backward(ctx, upstream):
        return ctx.gradient * upstream[:, None, None, None], None, None, None, None


rnnt_loss = Queued.apply


def synchronize():
    if OPTIONS["fault"] == "waits":
        jobs.join()
