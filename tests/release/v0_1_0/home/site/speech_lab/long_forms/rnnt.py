import torch

from speechbench_suites.rnnt.loss import rnnt_loss
from speechbench_suites.rnnt.step import JoinerStep


class OwnJoiner(JoinerStep):
    def join(self, batch):
        hidden = torch.tanh(batch["encoder"][:, :, None] + batch["decoder"][:, None])
        return hidden @ self.weights["weight"].T + self.weights["bias"]

    def loss(self, logits, batch):
        return rnnt_loss(logits, batch["targets"], batch["logit_lengths"], batch["target_lengths"], self.blank)

    def notes(self):
        return [*super().notes(), "It is the package's own."]


BACKEND = OwnJoiner
